"""The two ways to a server."""

import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from .config import Entry

_CONNECT_SECONDS = 30


@asynccontextmanager
async def over_stdio(entry: Entry, log: TextIO, on_end: Callable[[], None]) -> AsyncIterator[Any]:
    """The SDK would notice that the server has died only at the next call, so its output passes by here."""
    tether = ["-I", "-S", str(Path(__file__).with_name("tether.py")), str(os.getpid())]
    parameters = StdioServerParameters(
        command=sys.executable,
        args=[*tether, os.path.expanduser(entry.command), *entry.args],  # noqa: PTH111 (Path would drop a ./)
        env=entry.env,
        cwd=Path(entry.cwd).expanduser() if entry.cwd else None,
    )
    sender, receiver = anyio.create_memory_object_stream[Any]()
    async with stdio_client(parameters, log) as (read, write), anyio.create_task_group() as tasks:

        async def pass_on() -> None:
            with sender, suppress(anyio.BrokenResourceError):
                async for message in read:
                    await sender.send(message)
                on_end()

        tasks.start_soon(pass_on)
        with receiver:
            yield receiver, write
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def over_http(entry: Entry) -> AsyncIterator[Any]:
    timeout = httpx2.Timeout(_CONNECT_SECONDS, read=None)  # each call has a limit of its own
    async with (
        httpx2.AsyncClient(headers=entry.headers, timeout=timeout) as http,
        streamable_http_client(entry.url, http_client=http) as streams,
    ):
        yield streams
