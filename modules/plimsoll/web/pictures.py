"""Characters' and personas' pictures. The route takes an id, and so reaches no other file."""

from starlette.responses import PlainTextResponse, Response

from plimsoll.characters.formats import MOST_BYTES
from plimsoll.characters.library import Library
from plimsoll.characters.pictures import shrink
from plimsoll.core.errors import PlimsollError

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
