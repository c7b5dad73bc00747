"""The models that are on this computer, by name."""

import difflib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from plimsoll.catalog.discovery import Root, discover
from plimsoll.catalog.entry import Entry
from plimsoll.catalog.hub import hub_cache
from plimsoll.catalog.hub.files import choose_set
from plimsoll.catalog.hub.hub_id import HubId, parse_hub_id
from plimsoll.catalog.inspecting.foreign import inspect_foreign
from plimsoll.catalog.inspecting.inspection import Inspection
from plimsoll.catalog.inspecting.inspector import Inspector
from plimsoll.catalog.inspecting.model_folder import is_model_folder
from plimsoll.catalog.paths import is_folder, path_from, printable, visible_children
from plimsoll.catalog.projectors import projector_beside
from plimsoll.core.errors import PlimsollError, UnsuitableModel
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.extension import ExtensionLoader, is_foreign


class LocalModels:
    def __init__(
        self, roots: Callable[[], list[Root]], offered: Callable[[], Sequence[ExtensionLoader]]
    ) -> None:
        self._roots = roots
        self._offered = offered
        self._inspector = Inspector()

    def listed(self) -> list[ModelFacts]:
        return sorted(self._models(self._roots()), key=lambda facts: (facts.name.lower(), facts.name))

    def named(self, name: str) -> ModelFacts | None:
        """Never takes the name for a path."""
        entries = {entry.name: entry for entry in self._discover(self._roots())}
        matches = [entries[name]] if name in entries else _loosely_named(name.strip(), list(entries.values()))
        models = [found.facts for found in map(self._inspect, matches) if found.listed]
        return _only(models, f"“{name}” could mean")

    def look_up(self, name: str) -> ModelFacts | None:
        """An exact name wins over a path, and a path over a loosely written name."""
        if not name.strip():
            raise PlimsollError("Name a model: one from the list, a path, or a hub id such as owner/repo.")
        roots = self._roots()
        entries = {entry.name: entry for entry in self._discover(roots)}
        if name in entries:
            return self._inspect(entries[name]).facts
        name = name.strip()
        if os.path.lexists(path_from(name)):
            return self.at(path_from(name))
        for path in (root.path / name for root in roots):
            # An empty owner/repo folder, as LM Studio leaves behind, must not hide the hub's model.
            holds_model = any(entry.path.is_relative_to(path) for entry in entries.values())
            if holds_model or (os.path.lexists(path) and not is_folder(path)):
                return self.at(path)
        matches = _loosely_named(name, list(entries.values()))
        return _only([self._inspect(entry).facts for entry in matches], f"“{name}” could mean")

    def at(self, path: Path) -> ModelFacts:
        """Under its name in the list, if it has one, and otherwise under its own."""
        if is_folder(path) and not is_model_folder(names := [c.name for c in visible_children(path)]):
            inside = _only(self._models([Root(path, "")]), f"{path} holds", by_path=True)
            if not inside and not {"config.json", "adapter_config.json"} & set(names):
                raise PlimsollError(f"{path} holds no model: no GGUF file, and no config.json with weights.")
            path = inside.path if inside else path
        elif (
            path.name == "config.json"
            or path.suffix == ".safetensors"
            or path.name.startswith("pytorch_model")
        ) and not is_foreign(self._inspect_path(path).facts):
            path = path.parent
        facts = self._inspect_path(path).facts
        entry = next((entry for entry in self._discover(self._roots()) if entry.path == facts.path), None)
        return self._inspect(entry).facts if entry else facts

    def is_complete(self, facts: ModelFacts) -> bool:
        """False where fetching the same model again could mend it."""
        return not self._inspector.inspect(facts.path).incomplete

    def nearest(self, name: str, cutoff: float = 0.6) -> str | None:
        names = {facts.name.lower(): facts.name for facts in self.listed()}
        wanted = name.strip().lower()
        near = [known for known in names if wanted in known] or difflib.get_close_matches(
            wanted, names, 1, cutoff
        )
        return names[near[0]] if near else None

    def unknown(self, name: str) -> PlimsollError:
        if nearest := self.nearest(name):
            advice = f"Did you mean “{nearest}”?"
        else:
            advice = (
                f"Give a path or a hub id such as owner/repo, or put the model in {self._roots()[0].path}."
            )
        return PlimsollError(f"There is no model “{name}” on this computer. {advice}")

    def _models(self, roots: list[Root]) -> list[ModelFacts]:
        return [found.facts for found in map(self._inspect, self._discover(roots)) if found.listed]

    def _discover(self, roots: list[Root]) -> list[Entry]:
        return discover(roots, tuple(ending for loader in self._offered() for ending in loader.endings))

    def _inspect_path(self, path: Path) -> Inspection:
        found = self._inspector.inspect(path)
        if found.facts.problem:
            return inspect_foreign(path, found, self._offered())
        return (
            _seeing_with(found, projector_beside(found.facts.path)) if found.facts.format == "gguf" else found
        )

    def _inspect(self, entry: Entry) -> Inspection:
        if entry.problem:
            return Inspection(ModelFacts(entry.name, entry.path, "gguf", entry.source, problem=entry.problem))
        found = _seeing_with(self._inspect_path(entry.path), entry.projector)
        problem = found.facts.problem and printable(found.facts.problem)
        return replace(
            found, facts=replace(found.facts, name=entry.name, source=entry.source, problem=problem)
        )


def _seeing_with(found: Inspection, projector: Path | None) -> Inspection:
    if not projector or found.facts.kind != "language":
        return found
    return replace(found, facts=replace(found.facts, sees=True, projector=projector))


def _loosely_named(name: str, entries: list[Entry]) -> list[Entry]:
    if (hub_id := parse_hub_id(name)) and (cached := _cached(hub_id, entries)):
        return [cached]
    spellings = [name.lower() + ending for ending in ("", ".gguf", ":latest")]
    return [
        entry
        for entry in entries
        if entry.name.lower() in spellings or entry.name.lower().rpartition("/")[2] in spellings
    ]


def _cached(hub_id: HubId, entries: list[Entry]) -> Entry | None:
    if hub_id.revision != "main":
        return None
    by_choice = {
        entry.name.partition(":")[2]: entry
        for entry in entries
        if entry.source == hub_cache.SOURCE
        and entry.name.partition(":")[0].lower() == hub_id.repository.lower()
    }
    folder = by_choice.pop("", None)
    if folder and not hub_id.choice:
        return folder
    files = {choice: [f"{entry.path.parent.name}/{entry.path.name}"] for choice, entry in by_choice.items()}
    return by_choice.get(choose_set(files, hub_id.choice) or "")


def _only(models: list[ModelFacts], subject: str, by_path: bool = False) -> ModelFacts | None:
    if len(models) > 1:
        names = ", ".join(facts.path.name if by_path else facts.name for facts in models[:8])
        raise UnsuitableModel(f"{subject} {len(models)} models ({names}). Name one of them.")
    return models[0] if models else None
