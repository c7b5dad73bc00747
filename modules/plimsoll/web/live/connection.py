"""Serves one page's socket.

Down: {"feed": name, "data": ...}, and {"answers": id, "result" or "error": ...}.
Up: {"id": ..., "action": name, "arguments": {...}}.
"""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Callable
from typing import Any

import pydantic
from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from plimsoll.app import App
from plimsoll.core.errors import NoModel, PlimsollError
from plimsoll.web.live.actions import Actions
from plimsoll.web.live.feeds import Feed, Feeds, is_quick
from plimsoll.web.live.later import Later

_log = logging.getLogger(__name__)

# Drawing competes with the model for cores, so a costly feed (a long block of code) slows down.
_REST_PER_CPU_SECOND = 10
_LONGEST_REST_SECONDS = 1.0
_OUT_OF_STEP = "The server did not understand the page. Reload the page."


class _Call(pydantic.BaseModel):
    id: int
    action: str
    arguments: dict[str, Any] = {}


class Connection:
    def __init__(self, app: App, socket: WebSocket) -> None:
        self._socket = socket
        self._feeds = Feeds(app)
        self._actions = Actions(app, self._feeds)
        self._wakers = {name: asyncio.Event() for name in self._feeds.by_name}
        self._slow_calls: set[asyncio.Task[None]] = set()

    async def serve(self) -> None:
        await self._socket.accept()
        pumps = [asyncio.create_task(self._pump(name, feed)) for name, feed in self._feeds.by_name.items()]
        try:
            while (frame := await self._socket.receive())["type"] == "websocket.receive":
                await self._reply(self._answer, frame.get("text") or "")
        finally:
            for task in (*pumps, *self._slow_calls):
                task.cancel()

    async def _reply(self, work: Callable[..., dict[str, Any]], *arguments: object) -> None:
        answer = await run_in_threadpool(work, *arguments)
        if isinstance(later := answer.get("result"), Later):
            task = asyncio.create_task(self._reply(_outcome, answer["answers"], later.action))
            self._slow_calls.add(task)
            task.add_done_callback(self._slow_calls.discard)
            return
        await self._send(answer)
        self._feeds.stir()
        self._wake_all()

    def _wake_all(self) -> None:
        for waker in self._wakers.values():
            waker.set()

    def _answer(self, frame: str) -> dict[str, Any]:
        try:
            call = _Call.model_validate(json.loads(frame))
        except ValueError:
            return {"answers": None, "error": _OUT_OF_STEP}
        action = self._actions.find(call.action, call.arguments)
        if action is None:
            return {"answers": call.id, "error": _OUT_OF_STEP}
        return _outcome(call.id, action)

    async def _pump(self, name: str, feed: Feed) -> None:
        waker = self._wakers[name]
        while True:
            waker.clear()
            try:
                data, cost = await run_in_threadpool(_timed_poll, feed)
            except Exception as error:
                await self._send({"feed": "problem", "data": _explain(error)})
                await waker.wait()  # it would only fail again; the user's next action retries it
                continue
            if data is not None:
                await self._send({"feed": name, "data": data})
                if is_quick(feed) and self._feeds.stir():
                    self._wake_all()
            with contextlib.suppress(TimeoutError):
                rest = min(cost * _REST_PER_CPU_SECOND, _LONGEST_REST_SECONDS)
                async with asyncio.timeout(max(self._feeds.interval_of(feed), rest)):
                    await waker.wait()

    async def _send(self, message: dict[str, Any]) -> None:
        # Escaped to ASCII, since a file's name may hold bytes that are not UTF-8.
        frame = json.dumps(message)
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # `serve` is about to see it too
            await self._socket.send_text(frame)


def _outcome(call_id: int, action: Callable[[], object]) -> dict[str, Any]:
    try:
        return {"answers": call_id, "result": action()}
    except Exception as error:
        return {"answers": call_id, "error": _explain(error), "needsModel": isinstance(error, NoModel)}


def _timed_poll(feed: Feed) -> tuple[object, float]:
    started = time.thread_time()
    return feed.poll(), time.thread_time() - started


def _explain(error: Exception) -> str:
    if isinstance(error, PlimsollError):
        return str(error)
    _log.error("The page's request failed.", exc_info=error)
    return f"Plimsoll failed with {type(error).__name__}: {error}. The terminal has the details."
