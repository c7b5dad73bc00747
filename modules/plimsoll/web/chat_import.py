"""Receives a file of chats. Over HTTP, since years of them outgrow a frame of the socket."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from plimsoll.chats.service import Chats
from plimsoll.core.errors import PlimsollError
from plimsoll.web.uploads import uploaded

IMPORT_ROUTE = "/chats/import"
LARGEST_IMPORT_BYTES = 200_000_000


async def import_chats(chats: Chats, request: Request) -> Response:
    try:
        imported = await run_in_threadpool(chats.import_json, await uploaded(request, _check_size))
    except PlimsollError as error:
        return JSONResponse({"error": str(error)})  # an answer for the page to show, as on the socket
    except ClientDisconnect:
        return Response(status_code=400)
    return JSONResponse(
        {"chats": imported.chat_ids, "alreadyHere": imported.already_here, "problems": imported.problems}
    )


def _check_size(size: int) -> None:
    if size > LARGEST_IMPORT_BYTES:
        raise PlimsollError(f"This file is over {LARGEST_IMPORT_BYTES // 10**6} MB. Split its list of chats.")
