"""Bringing textgen's settings over, where the user has chosen nothing else here."""

import json
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from plimsoll.characters.library import Library
from plimsoll.core.errors import PlimsollError
from plimsoll.core.names import free_name
from plimsoll.options.preset_file import REPLY_OPTIONS
from plimsoll.options.settings import read_yaml_mapping
from plimsoll.options.structure import StructureOptions
from plimsoll.textgen.importing import copies
from plimsoll.textgen.importing.ledger import digest
from plimsoll.textgen.importing.move import Move
from plimsoll.textgen.importing.source import read_file
from plimsoll.textgen.settings_file import TextgenSettings, translate_settings

OWN_CHOICE = "You have chosen otherwise here, and that stays."
_KIND = "Settings"
_CHARACTER_KEYS = {"name2": "name", "context": "context", "greeting": "greeting"}


def read_settings(move: Move) -> TextgenSettings:
    paths = move.source.existing("settings.yaml", "settings.json")
    for unused in paths[1:]:
        move.report.leave(str(unused), "textgen reads a newer settings file in its place.")
    for path in paths[:1]:
        with move.report.trying(path.name):
            found = translate_settings(_values(path), [each.name for each in move.source.extensions()])
            for key, why in found.left.items():
                move.report.leave(key, why)
            return found
    return TextgenSettings()


def import_speakers(
    move: Move, found: TextgenSettings, characters: Mapping[str, str], personas: Mapping[str, str]
) -> str | None:
    """Those that textgen keeps among its settings. Returns the persona that was in use."""
    said, library = found.speakers, Library(move.home.folders.data)
    if "character" in said:
        move.report.leave("character", "Here each chat has its own. Choose one in Set-up.")
    with move.report.trying("name2, context, greeting"):
        edits = {ours: said[key] for key, ours in _CHARACTER_KEYS.items() if key in said}
        stem = characters.get(said.get("character", "Assistant"))
        saved = library.characters.get(stem).model_dump() if stem and library.characters.has(stem) else {}
        if any(text.strip() != saved.get(key) for key, text in edits.items()):
            fields = {"name": "AI"} | {key: saved[key] for key in _CHARACTER_KEYS.values() if saved} | edits
            _copy_made(move, copies.characters(move), f"{fields['name']} (from settings)", fields)
    persona = personas.get(said.get("user", ""))
    pictures = move.source.existing("cache/pfp_me.png")
    with move.report.trying("name1, user_bio"):
        kept = library.personas.get(persona) if persona and library.personas.has(persona) else None
        name, bio = said.get("name1", kept.name if kept else "You"), said.get("user_bio", "").strip()
        is_other = (name, bio or kept.user_bio) != (kept.name, kept.user_bio) if kept else False
        if is_other or (not persona and (name != "You" or bio or pictures)):
            return _copy_made(
                move, copies.personas(move), name, {"name": name, "user_bio": bio}, *pictures[:1]
            )
    return persona


def import_settings(
    move: Move, found: TextgenSettings, presets: Mapping[str, str], persona: str | None
) -> None:
    if found.template:
        with move.report.trying("instruction_template_str"):
            fields = {"instruction_template": found.template}
            _copy_made(move, copies.templates(move), "From textgen's settings", fields)
    with move.report.trying("settings.yaml"):
        _import_values(move, found, presets, persona)


def _import_values(
    move: Move, found: TextgenSettings, presets: Mapping[str, str], persona: str | None
) -> None:
    store, taken = move.home.settings, dict[str, str]()
    current = store.current

    def merged(
        prefix: str, here: Mapping[str, Any], theirs: Mapping[str, Any], closed: Collection[str] = ()
    ) -> dict[str, Any]:
        values = dict(here)
        for name, value in theirs.items():
            key = digest(_KIND, prefix, name, value)
            if key in move.ledger or (name in here and here[name] == value):
                move.report.add_earlier(_KIND)
            elif name in here or name in closed:
                move.report.leave(prefix + name, OWN_CHOICE)
            else:
                values[name], taken[key] = value, prefix + name
        return values

    if found.preset and found.preset not in presets:
        move.report.leave("preset", f"The preset {found.preset} did not come over.")
    preset = {"preset": presets[found.preset]} if found.preset in presets else {}
    # A preset and the samplers that are set over it make sense only together.
    has_own = current.preset not in (None, preset.get("preset")) or current.sampling.keys() - REPLY_OPTIONS
    closed = {"preset", *found.sampling.keys() - REPLY_OPTIONS} if has_own else set()
    if any(current.sampling.get(name) for name in StructureOptions.model_fields):
        closed |= set(StructureOptions.model_fields)
    changes = {
        "preset": merged("", {"preset": current.preset} if current.preset else {}, preset, closed).get(
            "preset"
        ),
        "sampling": merged("", current.sampling, found.sampling, closed),
        "new_chat": merged("", current.new_chat, found.new_chat | ({"persona": persona} if persona else {})),
        "extension_settings": current.extension_settings
        | {
            name: merged(f"{name}-", current.extension_settings.get(name, {}), values)
            for name, values in found.extension_settings.items()
        },
    }
    if taken:
        save(move, **{name: value for name, value in changes.items() if value != getattr(current, name)})
        move.ledger.add(*taken)
    for name in taken.values():
        move.report.add(_KIND, name)


def save(move: Move, **changes: Any) -> None:
    """The store would only log that its file is damaged."""
    store = move.home.settings
    if not store.problem:
        store.update(**changes)
    if store.problem:
        raise PlimsollError(store.problem)


def _values(path: Path) -> dict[str, Any]:
    content = read_file(path)
    try:
        # Through JSON, so that no value is of a kind that our own file could not hold.
        values = json.loads(content) if path.suffix == ".json" else read_yaml_mapping(path)
        return dict(json.loads(json.dumps(values, default=str, skipkeys=True)))
    except (ValueError, TypeError, RecursionError) as error:
        raise PlimsollError(f"It is not a list of settings that can be read ({error}).") from None


def _copy_made(
    move: Move, kind: copies.Kind, name: str, fields: Mapping[str, Any], picture: Path | None = None
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"{free_name(Path(scratch), name)}.yaml")
        path.write_text(yaml.safe_dump(dict(fields), allow_unicode=True, sort_keys=False), encoding="utf-8")
        return copies.copy(move, kind, path, picture, origin=move.source.homes[0] / "settings.yaml")
