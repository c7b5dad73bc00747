"""Serves one request on a thread of its own, and stops its work when the client leaves."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from plimsoll.api.errors import ApiError, as_api_error, error_response
from plimsoll.api.wire import Frames, json_response
from plimsoll.core.traffic import Visit
from plimsoll.engine.job import Job

KEEP_ALIVE_SECONDS = 3.0
_CLIENT_LEFT = 499  # as nginx logs it
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # or nginx holds the frames back
]


@dataclass(frozen=True)
class Stream:
    frames: Frames
    failure: Callable[[ApiError], str]  # the frames that end it after an error
    keep_alive: str = ": waiting\n\n"


class Call:
    def __init__(self, visit: Visit) -> None:
        self.visit = visit
        self.cancelled = threading.Event()
        self.held = contextlib.ExitStack()  # closed when the work ends
        self._jobs: list[Job] = []

    def own(self, job: Job) -> None:
        self._jobs.append(job)
        if self.cancelled.is_set():
            job.cancel()

    def notice(self, *notices: str) -> None:
        self.visit.notices = tuple(dict.fromkeys((*self.visit.notices, *notices)))

    def cancel(self) -> None:
        self.cancelled.set()
        self.end_jobs()

    def end_jobs(self) -> None:
        for job in self._jobs:
            if not job.cancelled.is_set():
                job.cancel()

    def forget(self, job: Job) -> None:
        self._jobs = [other for other in self._jobs if other is not job]


class Served(Response):
    """`work` may block. It returns what to send as JSON, or a Stream, and until then may set the status."""

    def __init__(self, work: Callable[[Call], object]) -> None:
        super().__init__()
        self._work = work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call, loop = Call(scope["visit"]), asyncio.get_running_loop()
        outbox: asyncio.Queue[Response | Stream | str | None] = asyncio.Queue()

        has_ended = threading.Event()

        def post(item: Response | Stream | str | None) -> None:
            if not isinstance(item, Stream | str):
                has_ended.set()
            with contextlib.suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(outbox.put_nowait, item)

        async def watch_client() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            if not has_ended.is_set():
                call.visit.status, call.visit.problem = _CLIENT_LEFT, "The client left."
            outbox.put_nowait(None)

        watcher = asyncio.create_task(watch_client())
        threading.Thread(target=self._run, args=[call, scope, post], name="api request", daemon=True).start()
        try:
            match await outbox.get():
                case Stream(keep_alive=keep_alive):
                    await _send_frames(outbox, keep_alive, send)
                case Response() as response:
                    await response(scope, receive, send)
                case _:
                    await Response(status_code=_CLIENT_LEFT)(scope, receive, send)
        finally:
            watcher.cancel()
            # Off the loop, since telling a busy worker can block.
            threading.Thread(target=call.cancel, daemon=True).start()

    def _run(self, call: Call, scope: Scope, post: Callable[[Response | Stream | str | None], None]) -> None:
        stream = None
        try:
            with call.held:
                call.held.callback(call.end_jobs)
                result = self._work(call)
                if isinstance(result, Stream):
                    post(stream := result)
                    for text in stream.frames:
                        post(text)
            post(None if stream else json_response(result))
        except Exception as error:
            if call.cancelled.is_set():
                post(None)
            elif stream:
                problem = as_api_error(error)
                call.visit.status, call.visit.problem = problem.status, str(problem)
                post(stream.failure(problem))
                post(None)
            else:
                post(error_response(scope, error))


async def _send_frames(
    outbox: asyncio.Queue[Response | Stream | str | None], keep_alive: str, send: Send
) -> None:
    await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
    while True:
        try:
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                text = await outbox.get()
        except TimeoutError:
            text = keep_alive
        if not isinstance(text, str):
            return await send({"type": "http.response.body"})
        await send({"type": "http.response.body", "body": text.encode(), "more_body": True})
