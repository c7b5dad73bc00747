"""One server, from its start to its end, on a thread and an event loop of its own."""

import asyncio
import concurrent.futures
import json
import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TextIO

import anyio
from mcp import Client, types

from plimsoll.extension import Handle, Problem

from .config import Entry, obstacle
from .transports import over_http, over_stdio

_LOOK_SECONDS = 0.05
_RELIST_SECONDS = 5
_MOST_PAGES = 100
_LAST_WORDS = 400  # bytes


class Connection:
    """Once it has failed it stays so. Any thread may call."""

    def __init__(self, app: Handle, name: str, entry: Entry, log: Path) -> None:
        self.name = name
        self.entry = entry
        self.state: Literal["starting", "ready", "failed", "off"] = "off" if entry.disabled else "starting"
        self.problem = ""
        self.tools: Sequence[types.Tool] = ()
        self.settled = threading.Event()  # it is no longer starting
        self._app = app
        self._log = log
        self._client: Client | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._scope: anyio.CancelScope | None = None
        self._closing = False
        self._relistings: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(target=self._run, name=f"mcp {name}", daemon=True)
        self._thread.start()

    @property
    def notice(self) -> str:
        return f"The server {self.name} failed. {self.problem}"

    def call(self, tool: str, arguments: dict[str, Any], stop: threading.Event) -> str:
        client, loop, seconds = self._client, self._loop, self._app.settings["call_seconds"]
        if not (client and loop and self.state == "ready"):
            raise self._gone()
        work = self._call(client, tool, arguments, seconds)
        try:
            future = asyncio.run_coroutine_threadsafe(work, loop)
        except RuntimeError:  # the loop has just closed
            work.close()
            raise self._gone() from None
        while not concurrent.futures.wait([future], _LOOK_SECONDS).done:
            if stop.is_set() or self.state != "ready":
                with suppress(RuntimeError):
                    future.cancel()  # the SDK then tells the server
                raise Problem("Stopped.") if stop.is_set() else self._gone()
        try:
            result = future.result()
        except TimeoutError:
            raise Problem(f"The MCP server {self.name} did not answer within {seconds} seconds.") from None
        except Exception as error:
            if self.state != "ready":
                raise self._gone() from None
            raise Problem(f"The call to the MCP server {self.name} failed: {_in_words(error)}") from None
        if result.is_error:
            raise Problem(_as_text(result))
        return _as_text(result)

    def close(self) -> None:
        """Returns at once. `join` waits."""
        self._closing, self.state = True, "off"
        if (loop := self._loop) and (scope := self._scope):
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(scope.cancel)

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _run(self) -> None:
        try:
            if self.entry.disabled:
                return
            if words := obstacle(self.entry):
                raise Problem(words)
            with self._log.open("w") as log:
                asyncio.run(self._serve(log))
        except Exception as error:
            self._fail(_in_words(error))
        finally:
            self.settled.set()

    async def _serve(self, log: TextIO) -> None:
        seconds = self._app.settings["start_seconds"]
        with anyio.CancelScope() as scope:
            self._loop, self._scope = asyncio.get_running_loop(), scope
            if self._closing:
                return
            late = f"It did not answer within {seconds} seconds."
            limit = self._loop.call_later(seconds, self._abandon, late)
            entry = self.entry
            way = (
                over_http(entry) if entry.url else over_stdio(entry, log, lambda: self._abandon("It ended."))
            )
            async with Client(way, message_handler=self._hear, cache=None) as client:
                self.tools, self._client = await _list_tools(client), client
                limit.cancel()
                if self.state == "starting":
                    self.state = "ready"
                self.settled.set()
                await anyio.sleep(math.inf)

    async def _call(
        self, client: Client, tool: str, arguments: dict[str, Any], seconds: float
    ) -> types.CallToolResult:
        with anyio.fail_after(seconds):
            result = await client.call_tool(tool, arguments)
        self._relist_soon()  # a call is what most often changes the list
        return result

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._relist_soon()

    def _relist_soon(self) -> None:
        async def relist(client: Client) -> None:
            with suppress(Exception), anyio.move_on_after(_RELIST_SECONDS):  # the old list then stays
                self.tools = await _list_tools(client)

        if self._client:
            task = asyncio.create_task(relist(self._client))
            self._relistings.add(task)
            task.add_done_callback(self._relistings.discard)

    def _abandon(self, why: str) -> None:
        self._fail(why)
        if self._scope:
            self._scope.cancel()

    def _fail(self, why: str) -> None:
        if self.state in ("starting", "ready") and not self._closing:
            self.problem = f"{why}{self._last_words()}"
            self._app.notify(self.notice)
            self.state = "failed"
            self.settled.set()

    def _last_words(self) -> str:
        with suppress(OSError), self._log.open("rb") as log:
            log.seek(max(self._log.stat().st_size - _LAST_WORDS, 0))
            if self._loop and (words := log.read().decode(errors="replace").strip()):
                return f" Its last words:\n{words}"
        return ""

    def _gone(self) -> Problem:
        return Problem(f"The MCP server {self.name} is not running. {self.problem}".strip())


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MOST_PAGES if client.server_capabilities.tools is not None else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _as_text(result: types.CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(map(_block_as_text, result.content))


def _block_as_text(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
    return f"[Left out, since only text is passed on: content of the type {block.type}]"


def _in_words(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{str(error).strip().rstrip('.') or type(error).__name__}."
