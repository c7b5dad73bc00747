"""HTTP to one server. It is asynchronous, so that a request can be dropped at any point, even unanswered."""

import asyncio
import concurrent.futures
import contextlib
import json
import os
import re
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Mapping
from functools import partial
from typing import Any

import httpx2

from plimsoll import __version__
from plimsoll.core.errors import BadInput, Cancelled, PlimsollError
from plimsoll.core.units import MIB
from plimsoll.engine.remote.address import Address
from plimsoll.engine.remote.faults import Refusal, Unavailable, error_fields, quotable, seconds_to_wait
from plimsoll.engine.remote.patience import Patience
from plimsoll.options.remote import KEY_VARIABLE

LONG_SILENCE_SECONDS = 1800  # a server may queue a request, or load its model, without a word
_SHORT_SILENCE_SECONDS = 30
_CONNECT_SECONDS = 15
_LARGEST_MESSAGE = 32 * MIB

Outcome = concurrent.futures.Future[Any] | asyncio.Task[Any]


class Link:
    """It alone holds the key, and follows no redirect. Any thread may call `start`, `ask` and `close`."""

    def __init__(self, address: Address, key: str) -> None:
        if not re.fullmatch("[!-~]*", key):
            raise BadInput("The key holds a space or a character that no key has. Copy it again.")
        self.address = address
        self._key = key
        self._client = _client(address, key)
        self._lock = threading.Lock()
        self._closed = False
        self._loop = asyncio.new_event_loop()
        self._tasks: set[asyncio.Task[Any]] = set()
        threading.Thread(target=self._serve, name=f"link to {address.host}", daemon=True).start()

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def quotable(self, words: object) -> str:
        return quotable(words, self._key)

    def start(
        self, work: Callable[[], Coroutine[Any, Any, Any]], when_over: Callable[[Outcome], None]
    ) -> Callable[[], object]:
        """Returns what cancels the work. `when_over` is called once, after all else that the work does."""
        tasks: list[asyncio.Task[Any]] = []

        def begin() -> None:
            tasks.append(task := self._loop.create_task(work()))
            self._tasks.add(task)
            task.add_done_callback(when_over)
            task.add_done_callback(self._tasks.discard)

        def cancel() -> None:
            if tasks and not tasks[0].cancelling():  # a second time would interrupt its closing
                tasks[0].cancel()

        if not self._soon(begin):
            never = concurrent.futures.Future[Any]()
            never.set_exception(self._disconnected())
            when_over(never)
        return partial(self._soon, cancel)

    def ask(
        self,
        url: str,
        cancel: threading.Event,
        body: Mapping[str, Any] | None = None,
        patience_seconds: float = _SHORT_SILENCE_SECONDS,
        retries: bool = True,
    ) -> Any:
        """The answer's JSON, or its text if it is none. With `retries`, it waits for a busy server."""

        async def work() -> Any:
            patience = Patience()
            while True:
                try:
                    async with self._response(url, body, patience_seconds) as response:
                        return await self._whole(response)
                except Refusal as refusal:
                    if not (retries and refusal.is_passing):
                        raise
                    await patience.wait_after(refusal)

        outcomes, over = list[Outcome](), threading.Event()

        def note(outcome: Outcome) -> None:
            outcomes.append(outcome)
            over.set()

        stop = self.start(work, note)
        while not over.wait(0.05):
            if cancel.is_set():
                stop()
        if outcomes[0].cancelled():
            raise Cancelled("Stopped.") if cancel.is_set() else self._disconnected()
        return outcomes[0].result()

    async def stream(self, url: str, body: Mapping[str, Any]) -> AsyncGenerator[Any, None]:
        """Each message of server-sent events or of JSON lines, or the only one if it is not streamed."""
        async with self._response(url, body, LONG_SILENCE_SECONDS) as response:
            if response.headers.get("content-type", "").startswith("application/json"):
                yield self._checked(await self._whole(response))
                return
            async for line in self._lines(response):
                field, _, value = line.partition(":")
                if line.startswith("{") or (field == "data" and value.strip()):
                    yield self._checked(_parsed(value.strip() if field == "data" else line))
                elif field == "error":  # an older llama-server's
                    yield self._checked({"error": _parsed(value)})

    def close(self) -> None:
        async def wind_up() -> None:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._client.aclose()
            self._loop.stop()

        with self._lock:
            if not self._closed:
                self._closed = True
                asyncio.run_coroutine_threadsafe(wind_up(), self._loop)

    def _serve(self) -> None:
        with contextlib.closing(self._loop):
            self._loop.run_forever()
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())

    def _soon(self, action: Callable[[], None]) -> bool:
        with self._lock:
            if not self._closed:
                self._loop.call_soon_threadsafe(action)
            return not self._closed

    def _disconnected(self) -> PlimsollError:
        return PlimsollError(f"{self.address.host} was disconnected. Connect again on the Model tab.")

    @contextlib.asynccontextmanager
    async def _response(
        self, url: str, body: Mapping[str, Any] | None, silence_seconds: float
    ) -> AsyncIterator[httpx2.Response]:
        host, timeout = self.address.host, httpx2.Timeout(silence_seconds, connect=_CONNECT_SECONDS)
        try:
            async with self._client.stream(
                "POST" if body else "GET", url, json=body, timeout=timeout
            ) as response:
                if not response.is_success:
                    raise await self._objection(response)
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.InvalidURL) as error:
            raise Unavailable(
                f"Could not reach {host} ({self._cause(error)}). Check the URL, and that the server is up."
            ) from None
        except httpx2.TimeoutException:
            raise Unavailable(f"{host} said nothing for {silence_seconds:,.0f} seconds. Check it.") from None
        except httpx2.HTTPError as error:
            raise PlimsollError(
                f"The connection to {host} broke off ({self._cause(error)}). Try again."
            ) from None

    async def _objection(self, response: httpx2.Response) -> PlimsollError:
        host, status = self.address.host, response.status_code
        if status in (401, 403):  # whose words may hold a part of the key
            trouble = "did not accept the key" if self._key else "wants a key"
            return Unavailable(
                f"{host} {trouble} ({status}). "
                f"Give its key on the Model tab, or in {KEY_VARIABLE} along with --remote-url."
            )
        if response.is_redirect:
            target = self.quotable(response.headers.get("location", "").partition("?")[0])
            return Unavailable(f"{host} redirects to {target}. If your text may go there, give that URL.")
        fields = error_fields(await self._whole(response))
        said = self.quotable(fields.get("message") or response.reason_phrase)
        wait = seconds_to_wait(response.headers.get("retry-after", ""))
        return Refusal(host, status, said, fields.get("param"), wait)

    def _checked(self, message: Any) -> Any:
        """A stream has begun with 200, so an error comes as one of its messages."""
        if isinstance(message, dict) and (message.get("error") or message.get("object") == "error"):
            fields = error_fields(message)
            status = code if isinstance(code := fields.get("code"), int) else None
            raise Refusal(self.address.host, status, self.quotable(fields.get("message")))
        return message

    async def _whole(self, response: httpx2.Response) -> Any:
        content = bytearray()
        async for piece in response.aiter_bytes():
            content += piece
            self._require_small(content)
        return _parsed(content.decode(errors="replace"))

    async def _lines(self, response: httpx2.Response) -> AsyncIterator[str]:
        """Split as bytes, since text would also be split at a U+2028 inside a reply."""
        rest = b""
        async for piece in response.aiter_bytes():
            *lines, rest = (rest + piece).split(b"\n")
            self._require_small(rest)
            for line in lines:
                yield line.decode(errors="replace").strip()
        yield rest.decode(errors="replace").strip()

    def _require_small(self, content: bytes | bytearray) -> None:
        if len(content) > _LARGEST_MESSAGE:
            raise PlimsollError(f"{self.address.host} sent far more than any answer holds. Check the URL.")

    def _cause(self, error: BaseException) -> str:
        """The innermost one, since the outer ones say only that all attempts failed."""
        if isinstance(error, httpx2.TimeoutException):
            return "no answer"
        words = str(error)
        while inner := error.__cause__ or error.__context__:
            error, words = inner, str(inner) or words
        if isinstance(error, ConnectionError) and error.errno:
            words = os.strerror(error.errno)
        return self.quotable(words).rstrip(".") or type(error).__name__


def _client(address: Address, key: str) -> httpx2.AsyncClient:
    headers = {"User-Agent": f"Plimsoll/{__version__}"} | ({"Authorization": f"Bearer {key}"} if key else {})
    # No connection is used twice: one that the server had just closed would fail a request.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
    try:
        # With a transport of its own, it passes over the environment's proxies.
        transport = httpx2.AsyncHTTPTransport(limits=limits) if address.is_loopback else None
        return httpx2.AsyncClient(headers=headers, limits=limits, transport=transport)
    except (ImportError, OSError, ValueError, httpx2.InvalidURL):
        raise PlimsollError(
            "The environment's proxy or certificates cannot be used. "
            "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
        ) from None


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
