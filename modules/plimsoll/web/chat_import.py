"""Receives a file of chats. Over HTTP, since years of them outgrow a frame of the socket."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from plimsoll.chats.service import Chats
from plimsoll.core.errors import PlimsollError

IMPORT_ROUTE = "/chats/import"
_LARGEST_MEGABYTES = 200


async def import_chats(chats: Chats, request: Request) -> Response:
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > _LARGEST_MEGABYTES * 10**6:
                raise PlimsollError(f"This file is over {_LARGEST_MEGABYTES} MB. Split its list of chats.")
        imported = await run_in_threadpool(chats.import_json, bytes(content))
    except PlimsollError as error:
        return JSONResponse({"error": str(error)})  # an answer for the page to show, as on the socket
    return JSONResponse(
        {"chats": imported.chat_ids, "alreadyHere": imported.already_here, "problems": imported.problems}
    )
