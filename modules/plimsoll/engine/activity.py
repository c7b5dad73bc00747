"""Follows a worker's events, to tell at any moment how busy and how fast it is."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from plimsoll.core.events import Done, Event, Failed, Queued, Text
from plimsoll.engine.backend import Activity

_SPEED_WINDOW = 32  # tokens


@dataclass
class _Request:
    tokens: int
    writing: bool = False
    queued: bool = False


class ActivityMeter:
    """While a reply runs, each piece of text counts as a token. Its Done has the exact figures."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._running: dict[int, _Request] = {}
        self._written: deque[float] = deque(maxlen=_SPEED_WINDOW)
        self._last = Activity()
        self._idle_since = clock()

    def restart_idle_time(self) -> None:
        self._idle_since = self._clock()

    def begin(self, request_id: int, prompt_tokens: int) -> None:
        with self._lock:
            self._running[request_id] = _Request(prompt_tokens)

    def note(self, request_id: int, event: Event) -> None:
        with self._lock:
            request = self._running[request_id]
            request.queued = isinstance(event, Queued)
            if isinstance(event, Text):
                request.tokens += 1
                request.writing = True
                self._written.append(self._clock())
            elif isinstance(event, Done | Failed):
                speed = event.usage.reply_speed if isinstance(event, Done) else self._speed()
                if isinstance(event, Done):
                    request.tokens = event.usage.prompt_tokens + event.usage.reply_tokens
                self._last = Activity(
                    tokens_per_second=speed or self._last.tokens_per_second, context_tokens=request.tokens
                )
                self._idle_since = self._clock()
                del self._running[request_id]
                if not self._running:
                    self._written.clear()

    def read(self) -> Activity:
        with self._lock:
            if not self._running:
                idle = self._clock() - self._idle_since
                return Activity(0, False, self._last.tokens_per_second, self._last.context_tokens, idle)
            requests = self._running.values()
            reading = not all(request.writing for request in requests)
            return Activity(
                len(requests),
                reading,
                self._speed(),
                max(request.tokens for request in requests),
                requests=len(requests),
                waiting=sum(request.queued for request in requests),
            )

    def _speed(self) -> float | None:
        """Up to now, not up to the last token, so that a stall shows."""
        seconds = self._clock() - self._written[0] if len(self._written) > 1 else 0
        return (len(self._written) - 1) / seconds if seconds else None
