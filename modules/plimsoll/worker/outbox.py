"""Sends events to the app, a fast reply's text a few tokens at a time."""

import time
from collections.abc import Callable

from plimsoll.core.events import Text, WorkerEvent
from plimsoll.worker.protocol import Report

# Each sending wakes the app and its client, which take a core from the model.
_GAP_SECONDS = 0.08


class Outbox:
    """A reply's first text goes at once, and no event overtakes another."""

    def __init__(self, send: Callable[[Report], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._send = send
        self._clock = clock
        self._held: dict[int, list[Text]] = {}  # for each request that has begun to write
        self._sent_at = self._step_began = clock()

    def post(self, request_id: int, event: WorkerEvent) -> None:
        if isinstance(event, Text) and request_id in self._held:
            self._held[request_id].append(event)
            return
        self._send_held(request_id)
        self._held.pop(request_id, None)
        if isinstance(event, Text):
            self._held[request_id] = []
        self._send(Report(request_id, event))

    def before_step(self, may_be_long: bool) -> None:
        """Sends what would be late after one more step like the last."""
        now = self._clock()
        if may_be_long or now + (now - self._step_began) - self._sent_at > _GAP_SECONDS:
            self._sent_at = now
            for request_id in self._held:
                self._send_held(request_id)
        self._step_began = now

    def _send_held(self, request_id: int) -> None:
        """Each by itself, since some clients count a stream's chunks as its tokens."""
        held = self._held.get(request_id, [])
        for text in held:
            self._send(Report(request_id, text))
        held.clear()
