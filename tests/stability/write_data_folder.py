"""Keeps a data folder of this version: `python -m tests.stability.write_data_folder MODEL`.

Run it when a stored format changes. Folders that were kept earlier stay as they are.
"""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from plimsoll.app import App
from plimsoll.chats import archive
from plimsoll.chats.pictures.stored import NamedPicture
from plimsoll.chats.schema import MIGRATIONS
from plimsoll.core.folders import Folders
from plimsoll.documents.reading import read_pasted
from plimsoll.notebook.writing import Writing
from tests.support.pictures import noise
from tests.support.waiting import wait_for

KEPT = Path(__file__).with_name("data_folders")
_STORED = ("plimsoll.db", "settings.yaml", "presets", "characters", "users")


def contents(app):
    """All that a user would miss."""
    library = app.library
    return {
        "chats": json.loads("".join(archive.as_json(app.chats.export(None)))),
        "notebooks": [
            [each.title, (writing := app.notebook.document(each.id).view().writing).text, writing.generated]
            for each in app.notebook.list()
        ],
        "settings": app.settings.current.model_dump(mode="json", exclude_defaults=True),
        "sampling": app.parameters.for_page(None).options.model_dump(mode="json", exclude_defaults=True),
        "character": library.characters.get("Pilot").model_dump(mode="json", exclude_defaults=True),
        "persona": library.personas.get("Captain").model_dump(mode="json", exclude_defaults=True),
    }


def _fill(app, model):
    def settled(chat):
        wait_for(lambda: not app.chats.live(chat))
        return chat

    app.settings.update(sampling={"temperature": 0.6, "min_p": 0.07, "max_new_tokens": 10})
    app.parameters.save("Calm sea", None)
    lore = {"entries": [{"keys": ["reef"], "content": "The reef lies to the north."}]}
    app.library.characters.save(
        None, {"name": "Pilot", "greeting": "Ahoy, {{user}}!", "character_book": lore}
    )
    app.library.personas.save(None, {"name": "Captain", "user_bio": "Commands a small ferry."})
    app.models.load(model).wait_until_ready()

    branched = settled(app.chats.send(None, "Name a colour. 🚢 <b>é</b>"))
    app.chats.regenerate(branched)
    app.chats.pin_message(settled(branched), app.chats.messages(branched)[0].id, True)
    app.chats.pin(branched, True)
    ticket = app.attachments.tray.put(read_pasted("log.txt", "The ferry left at nine."), False)
    picture = NamedPicture("noise.png", noise(1, (8, 8)))
    settled(app.attachments.send(branched, "When did it leave?", [ticket], pictures=[picture]))
    played = app.chats.create()
    app.chats.change_setup(played, {"mode": "chat", "character": "Pilot", "persona": "Captain"})
    app.greet(played)
    settled(app.chats.send(played, "Where is the reef?"))

    document = app.notebook.create()
    app.notebook.save(document.id, document.view().revision, Writing.of("Once upon a tide", [(5, 16)]), "tab")
    app.notebook.rename(document.id, "Story")


def main(model):
    target = KEPT / f"format-{len(MIGRATIONS)}"
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        folders = Folders.locate(Path(scratch))
        folders.models.mkdir()
        (folders.models / "model").symlink_to(Path(model).resolve())
        with closing(App(folders)) as app:
            _fill(app, "model")
        for name in _STORED:
            (shutil.copytree if "." not in name else shutil.copyfile)(folders.data / name, target / name)
        with closing(App(folders)) as app:
            target.with_suffix(".json").write_text(json.dumps(contents(app), indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
