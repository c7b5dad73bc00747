"""textgen's models, which are used where they lie, and their settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from plimsoll.catalog.discovery import Root, discover
from plimsoll.catalog.paths import visible_children
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.options.settings import read_yaml_mapping
from plimsoll.textgen.importing.ledger import digest
from plimsoll.textgen.importing.links import projector_path
from plimsoll.textgen.importing.model_settings import matches, translate_model_settings
from plimsoll.textgen.importing.move import Move
from plimsoll.textgen.importing.settings import OWN_CHOICE, save

_MODELS, _SETTINGS = "Models, used where they lie", "Settings of models"


def import_models(move: Move, templates: Mapping[str, str]) -> None:
    """`templates` has their stems here, by their stems there."""
    move.work.report("Looking at the models")
    folders = list(dict.fromkeys(move.source.folders_of("models", "--model-dir")))
    for folder in folders:
        with move.report.trying(str(folder)):
            _add_folder(move, folder)
    models = [facts for folder in folders for facts in _models_in(move, folder)]
    for path in (folder / "config-user.yaml" for folder in folders):
        if path.is_file():
            with move.report.trying(move.source.name_of(path)):
                _import_settings(move, read_yaml_mapping(path), models, templates)


def _add_folder(move: Move, folder: Path) -> None:
    key, catalog = digest("Model folder", str(folder.resolve())), move.home.catalog
    is_new = key not in move.ledger and folder not in catalog.folders()
    if is_new and (not folder.is_dir() or discover([Root(folder, "")])):
        save(move)  # which raises if the folder would not be remembered
        catalog.add_folder(str(folder))
        move.ledger.add(key)
    models = _models_in(move, folder)
    for facts in models:
        if facts.problem:
            move.report.leave(facts.name, facts.problem)
        elif is_new:
            move.report.add(_MODELS, facts.name)
        else:
            move.report.add_earlier("Models")
    for child in map(Path, visible_children(folder)) if is_new else ():
        has_weights = child.is_dir() or child.suffix in (".gguf", ".bin", ".pt", ".pth", ".safetensors")
        found = any(facts.path.resolve().is_relative_to(child.resolve()) for facts in models)
        if has_weights and not found and "-of-" not in child.name:
            move.report.leave(move.source.name_of(child), "It is not a model that Plimsoll reads.")


def _models_in(move: Move, folder: Path) -> list[ModelFacts]:
    """The catalog may know one by another way to the same file."""
    inside = {entry.path.resolve() for entry in discover([Root(folder, "")])}
    return [facts for facts in move.home.catalog.all_models() if facts.path.resolve() in inside]


def _import_settings(
    move: Move, entries: Mapping[str, Any], models: Sequence[ModelFacts], templates: Mapping[str, str]
) -> None:
    by_model: dict[ModelFacts, dict[str, Any]] = {}
    for pattern, values in entries.items():
        meant = [each for each in models if matches(pattern, each.path.name) or matches(pattern, each.name)]
        if not isinstance(values, dict):
            move.report.leave(f"{pattern} in config-user.yaml", "It holds no `name: value` lines.")
        elif not meant:
            move.report.leave(f"{pattern} in config-user.yaml", "No model of that name is there.")
        else:
            for facts in meant:
                by_model.setdefault(facts, {}).update({str(key): each for key, each in values.items()})
    for facts, values in by_model.items():
        found = translate_model_settings(values)
        for key, why in found.left.items():
            move.report.leave(f"{key} of {facts.name}", why)
        if named := found.options.get("mmproj"):
            found.options["mmproj"] = projector_path(move.source, named)
        if found.options:
            _keep(move, "models", facts.name, found.options, f"load options of {facts.name}")
        if found.template:
            with move.report.trying(name := f"template of {facts.name}"):
                choices = move.home.templates
                if not (source := choices.offer().sources.get(templates.get(found.template, found.template))):
                    raise PlimsollError(f"There is no template {found.template}.")
                _keep(move, "templates", facts.name, choices.for_any_model(source), name)


def _keep(move: Move, setting: str, model: str, value: object, name: str) -> None:
    here, key = getattr(move.home.settings.current, setting), digest(setting, model, value)
    if key in move.ledger or here.get(model) == value:
        move.report.add_earlier(_SETTINGS)
    elif model in here:
        move.report.leave(name, OWN_CHOICE)
    else:
        save(move, **{setting: here | {model: value}})
        move.ledger.add(key)
        move.report.add(_SETTINGS, name)
