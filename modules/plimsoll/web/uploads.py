"""Reading a file that the page sends as a request's body."""

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request


async def uploaded(request: Request, check_size: Callable[[int], None]) -> bytes:
    """`check_size` raises. It gets the stated size first, so that a refusal need not wait for the file."""
    if (stated := request.headers.get("content-length", "")).isdecimal():
        check_size(int(stated))
    chunks, size = [], 0
    async for chunk in request.stream():
        check_size(size := size + len(chunk))
        chunks.append(chunk)
    return await run_in_threadpool(b"".join, chunks)
