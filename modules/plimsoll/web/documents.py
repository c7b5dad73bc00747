"""Takes in a document or a picture. It is never written to disk here, since the chat may be temporary."""

import asyncio
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from plimsoll.chats.attachments.tray import Tray
from plimsoll.chats.pictures.files import is_meant_as_a_picture
from plimsoll.chats.pictures.stored import NamedPicture
from plimsoll.chats.pictures.tray import PictureTray
from plimsoll.core.errors import PlimsollError
from plimsoll.core.picture_files import read_picture
from plimsoll.core.work import Work
from plimsoll.documents.reading import read_document, read_pasted
from plimsoll.documents.reading.cleaning import clean_name
from plimsoll.documents.reading.decoding import CHOICES, is_in_doubt
from plimsoll.documents.reading.limits import check_file_size
from plimsoll.web.uploads import uploaded

UPLOAD_ROUTE = "/documents"


async def receive_document(tray: Tray, pictures: PictureTray, request: Request) -> Response:
    """The body is the file. The query has its `name`, and perhaps `encoding` or `pasted`."""
    name, work = clean_name(request.query_params.get("name", "")), Work()
    try:
        data = await uploaded(request, partial(check_file_size, name))
        leaving = asyncio.ensure_future(request.receive())
        leaving.add_done_callback(lambda _: work.cancel.set())
        try:
            return JSONResponse(await run_in_threadpool(_read, tray, pictures, request, name, data, work))
        finally:
            leaving.cancel()
    except PlimsollError as error:
        return JSONResponse({"error": str(error)})  # an answer about the file, as on the socket
    except ClientDisconnect:
        return Response(status_code=400)


def _read(
    tray: Tray, pictures: PictureTray, request: Request, name: str, data: bytes, work: Work
) -> dict[str, Any]:
    encoding, pasted = request.query_params.get("encoding"), "pasted" in request.query_params
    if pasted:
        document = read_pasted(name, data.decode(errors="replace"))
    elif not is_meant_as_a_picture(name, data):
        document = read_document(name, data, encoding, work, tray.readers)
    elif tray.readers and (offered := tray.readers(name, data, work)):  # such as an extension that does OCR
        document = read_document(name, data, others=lambda *_: offered)
    else:
        ticket = pictures.put(NamedPicture(name, read_picture(data, name)))
        return {"ticket": ticket, "name": name, "isPicture": True}
    return {
        "ticket": tray.put(document, pasted),
        "name": document.name,
        "characters": len(document.text),
        "pages": len(document.page_starts),
        "notices": document.notices,
        "encodings": list(CHOICES.items()) if encoding or is_in_doubt(document.notices) else None,
    }
