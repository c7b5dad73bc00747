"""The calls that wait for the user's word."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from plimsoll.chats.functions.allowances import Allowances
from plimsoll.chats.functions.offer import Offered
from plimsoll.core.errors import PlimsollError

_LOOK_SECONDS = 0.05


@dataclass
class Question:
    offered: Offered
    ticket: str = field(default_factory=lambda: secrets.token_hex(12))
    is_approved: bool = False
    answered: threading.Event = field(default_factory=threading.Event)

    def wait(self, stop: threading.Event) -> None:
        while not stop.is_set() and not self.answered.wait(_LOOK_SECONDS):
            pass


class Approvals:
    """Any thread may call. A question lives in memory, for as long as its reply waits."""

    def __init__(self, allowances: Allowances) -> None:
        self._allowances = allowances
        self._lock = threading.Lock()
        self._open: dict[str, Question] = {}

    def is_needed(self, offered: Offered) -> bool:
        return not self._allowances.has(offered.key)

    @contextmanager
    def asking(self, offered: Offered) -> Iterator[Question]:
        question = Question(offered)
        with self._lock:
            self._open[question.ticket] = question
        try:
            yield question
        finally:
            with self._lock:
                del self._open[question.ticket]

    def answer(self, ticket: str, approve: bool, always: bool = False) -> None:
        """If the allowance cannot be saved, the call goes on waiting."""
        with self._lock:
            question = self._open.get(ticket)
            if question is None or question.answered.is_set():
                raise PlimsollError("That call no longer waits for an answer.")
            if approve and always:
                self._allowances.allow(question.offered)
            question.is_approved = approve
            question.answered.set()
