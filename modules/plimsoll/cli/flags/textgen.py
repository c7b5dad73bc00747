"""The flags of textgen's that change a setting for one run. `textgen/flags.py` translates its others."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plimsoll.catalog.paths import is_folder, path_from
from plimsoll.core.errors import PlimsollError
from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.settings import read_yaml_mapping

if TYPE_CHECKING:
    from plimsoll.app import App
    from plimsoll.textgen.settings_file import TextgenSettings

_log = logging.getLogger(__name__)


def add_textgen_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("as in text-generation-webui, for this run").add_argument
    add("--model-dir", type=path_from, metavar="FOLDER", help="Also look for models here.")
    add("--settings", type=path_from, metavar="FILE", help="A settings.yaml of textgen's.")
    add("--character", metavar="NAME", help="Who answers in new chats: the stem of a file in characters/.")
    add("--chat-template-file", type=path_from, metavar="FILE", help="A template for --model: Jinja or YAML.")


def read_settings_flag(
    path: Path | None, flags: dict[str, Any]
) -> tuple["TextgenSettings | None", dict[str, Any]]:
    """Also returns the sampling flags, laid over the file's sampling."""
    if not path:
        return None, flags
    from plimsoll.textgen.settings_file import translate_settings

    found = translate_settings(read_yaml_mapping(path))
    unused = [*found.left, *(key for key in found.speakers if key != "character")]
    if unused := unused + ["instruction_template_str"] * bool(found.template):
        _log.warning("These keys of %s have no effect here: %s.", path, ", ".join(unused))
    typed = {name: value for name, value in flags.items() if name != "preset"}
    return found, flags | SamplingOptions().updated(found.sampling).updated(typed).given()


def apply_textgen_flags(
    app: "App", arguments: argparse.Namespace, settings: "TextgenSettings | None"
) -> None:
    if settings:
        _use_settings(app, settings, has_own_preset=arguments.preset is not None)
    if arguments.model_dir:
        _use_model_folder(app, arguments.model_dir)
    if arguments.character:
        _use_character(app, arguments.character)
    if arguments.chat_template_file:
        _use_template(app, arguments.chat_template_file, arguments.model)


def _use_settings(app: "App", found: "TextgenSettings", has_own_preset: bool) -> None:
    current = app.settings.current
    extensions = {
        name: current.extension_settings.get(name, {}) | values
        for name, values in found.extension_settings.items()
    }
    app.settings.try_out(
        new_chat=current.new_chat | found.new_chat, extension_settings=current.extension_settings | extensions
    )
    # The file may name those that ship with textgen, which is no reason not to start.
    try:
        if found.preset and not has_own_preset:
            app.parameters.try_out(found.preset)
    except PlimsollError as error:
        _log.warning("--settings: %s", error)
    try:
        if character := found.speakers.get("character"):
            _use_character(app, character)
    except PlimsollError as error:
        _log.warning("--settings: %s", error)


def _use_model_folder(app: "App", folder: Path) -> None:
    if not is_folder(folder):
        raise PlimsollError(f"--model-dir names {folder}, which is not a folder.")
    if folder not in app.catalog.folders():
        app.settings.try_out(model_folders=(str(folder), *app.settings.current.model_folders))


def _use_character(app: "App", name: str) -> None:
    shelf = app.library.characters
    if not shelf.has(name):
        raise PlimsollError(
            f"There is no character {name!r} in {shelf.folder}. Put its file there, or run import-textgen."
        )
    shelf.get(name)  # which says what is wrong with its file
    app.settings.try_out(new_chat=app.settings.current.new_chat | {"character": name})


def _use_template(app: "App", path: Path, model: str | None) -> None:
    if not model:
        raise PlimsollError("--chat-template-file needs --model, since each model has its own template.")
    from plimsoll.prompts.template_choices import read_template

    chosen = app.templates.for_any_model(read_template(path))
    app.settings.try_out(templates=app.settings.current.templates | {app.catalog.find(model).name: chosen})
