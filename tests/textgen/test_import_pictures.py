from plimsoll.chats.attachments.stored import as_plain, attachments_of, pack
from plimsoll.chats.database import Database
from plimsoll.chats.pictures.stored import pictures_of
from plimsoll.chats.store import ChatStore
from plimsoll.core.picture_files import read_picture
from plimsoll.documents.document import Document
from plimsoll.textgen.importing.ledger import LEDGER_FILE
from tests.support.images import image_file
from tests.textgen.installs import log, write
from tests.textgen.test_import import bring, chat

RED = read_picture(image_file("red"))


def install(root, url):
    attached = {"attachments": [{"name": "red.png", "type": "image", "image_data": url}]}
    return write(root, {"user_data/logs/instruct/Look.json": log(("", "Red."), user_0=attached)})


def test_one_that_cannot_be_read_is_named_and_kept(app, tmp_path):
    bring(app, install(tmp_path / "textgen", "data:image/png;base64,AAAA"))
    asked, _ = app.chats.messages(chat(app, "Look"))
    assert not pictures_of(asked) and "could not be read" in attachments_of(asked)[0].notices[0]
    assert "base64,AAAA" in str(list(app.chats.export(chat(app, "Look"))))


def test_one_that_came_as_a_stand_in_becomes_a_picture_at_the_next_import(app, tmp_path):
    bring(app, root := install(tmp_path / "textgen", RED.data_url))
    chat_id, database = chat(app, "Look"), Database(app.folders.database)
    notice = "Plimsoll shows and reads no pictures. This one is kept in the chat's JSON export."
    stand_in, _ = pack(Document("red.png", "(A picture, which cannot be shown here.)", notices=(notice,)))
    with ChatStore(database).writing(chat_id) as stored:
        stored.set_extras(stored.path(stored.leaf_id)[0].id, {"attachments": [as_plain(stand_in)]})
        stored.connection.execute("DELETE FROM chat_pictures")
    database.close()
    (app.folders.data / LEDGER_FILE).unlink()

    bring(app, root)
    asked, _ = app.chats.messages(chat_id)
    assert (attachments_of(asked), asked.versions) == ((), (asked.id,))
    assert app.chats.read_picture(chat_id, pictures_of(asked)[0].key) == RED
