"""The pictures of characters, personas and messages. The routes take ids, and so reach no other file."""

from starlette.responses import PlainTextResponse, Response

from plimsoll.characters.formats import MOST_BYTES
from plimsoll.characters.library import Library
from plimsoll.characters.pictures import shrink
from plimsoll.chats.pictures.files import thumbnail
from plimsoll.chats.service import Chats
from plimsoll.core.errors import PlimsollError

SENT_ROUTE = "/chats/{chat}/pictures/{key}"
UNSENT_ROUTE = "/unsent-pictures/{ticket}"
_SHOWN_PIXELS = 256


def send_picture(library: Library, folder: str, name: str) -> Response:
    shelves = (shelf for shelf in (library.characters, library.personas) if shelf.folder.name == folder)
    try:
        path = next((shelf.picture(name) for shelf in shelves), None)
        if path is None or path.stat().st_size > MOST_BYTES:
            return PlainTextResponse("There is no such picture.", 404)
        png = shrink(path.read_bytes(), _SHOWN_PIXELS)
    except (OSError, PlimsollError) as error:
        return PlainTextResponse(str(error), 404)
    return Response(png, media_type="image/png", headers={"Cache-Control": "private, max-age=31536000"})


def send_chat_picture(chats: Chats, chat_id: str | None, key: str, small: bool) -> Response:
    """Without a chat, `key` is the ticket of a picture that is not sent yet."""
    try:
        picture = chats.read_picture(chat_id, key) if chat_id else chats.unsent_pictures.get(key).picture
    except PlimsollError as error:
        return PlainTextResponse(str(error), 404)
    if picture is None:
        return PlainTextResponse("There is no such picture.", 404)
    picture = thumbnail(picture) if small else picture
    # The browser's cache would keep it on the disk after the chat has gone.
    return Response(picture.data, media_type=picture.media_type, headers={"Cache-Control": "no-store"})
