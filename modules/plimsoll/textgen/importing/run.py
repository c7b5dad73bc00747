"""The steps of an import, in their order."""

from contextlib import closing

from plimsoll.catalog.paths import visible_children
from plimsoll.chats.database import Database
from plimsoll.chats.setup import ChatSetup
from plimsoll.core.work import Work
from plimsoll.textgen.flags import API_EXTENSIONS
from plimsoll.textgen.flags_file import FLAGS_FILE, read_flags_file
from plimsoll.textgen.importing import copies, links
from plimsoll.textgen.importing.chats import import_chats
from plimsoll.textgen.importing.ledger import open_ledger
from plimsoll.textgen.importing.models import import_models
from plimsoll.textgen.importing.move import Home, Move
from plimsoll.textgen.importing.notebook_texts import import_notebook_texts
from plimsoll.textgen.importing.report import Report
from plimsoll.textgen.importing.settings import import_settings, import_speakers, read_settings
from plimsoll.textgen.importing.source import Source

_TEMPLATES = ("instruction-templates", "characters/instruction-following")
_FLAT = ("characters", "users", "presets", "grammars", "prompts", "logs/notebook", *_TEMPLATES)


def import_textgen(folder: str, home: Home, work: Work) -> Report:
    """Safe beside a running Plimsoll, and safe to stop: the next run goes on from there."""
    source, report = Source.at(folder, home.folders.data), Report()
    with open_ledger(home.folders.data) as ledger, closing(Database(home.folders.database)) as database:
        move = Move(source, home, database, ledger, report, work)
        found = read_settings(move)
        characters = copies.copy_all(move, copies.characters(move), "characters")
        personas = copies.copy_all(move, copies.personas(move), "users")
        persona = import_speakers(move, found, characters, personas)
        # textgen keeps the chats of these two modes in one folder.
        mode = "chat" if found.new_chat.get("mode") == "chat" else "chat-instruct"
        import_chats(move, characters, ChatSetup().updated({"mode": mode, "persona": persona}))
        import_notebook_texts(move)
        presets = copies.copy_all(move, copies.presets(move), "presets")
        templates = copies.copy_all(move, copies.templates(move), *_TEMPLATES)
        copies.copy_all(move, copies.grammars(move), "grammars")
        import_settings(move, found, presets, persona)
        import_models(move, templates)
        links.link_projectors(move)
        links.link_adapters(move)
        _name_the_rest(move)
    return report


def _name_the_rest(move: Move) -> None:
    source, report, folders = move.source, move.report, move.home.folders
    for path in source.unreadable_folders():
        report.leave(f"{source.name_of(path)}/", "This user may not read it. Change its permissions.")
    for path in source.children(*_FLAT):
        if (name := source.name_of(path)) not in _FLAT and visible_children(path):
            report.leave(
                f"{name}/", "Folders in this one are not read. Move their files up, and import again."
            )
    for extension in source.extensions():
        if extension.name in API_EXTENSIONS:
            why = "Plimsoll has its own API. Start it with --api."
        elif (folders.extensions / extension.name).exists():
            continue
        else:
            why = (
                f"An extension is a program, so none is copied unasked. To use one, copy its folder into "
                f"{folders.extensions} and switch it on on the Extensions tab."
            )
        report.leave(f"extensions/{extension.name}", why)
    for path in source.existing(FLAGS_FILE):
        with report.trying(FLAGS_FILE):
            if read_flags_file(path) not in ([], read_flags_file(folders.data / FLAGS_FILE)):
                why = f"Its flags may open ports or run extensions. To use them, copy it into {folders.data}."
                report.leave(FLAGS_FILE, why)
    if source.children("training"):
        report.leave("training/", "Plimsoll does not train models.")
