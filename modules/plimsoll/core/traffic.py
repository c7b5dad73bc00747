"""What the API has been asked lately, for the page to show. It holds no prompt and no reply."""

import threading
from collections import deque
from dataclasses import dataclass, field, replace

from plimsoll.core.events import Usage

_KEPT = 50


@dataclass(eq=False)
class Visit:
    """One request. Whoever serves it fills it in."""

    method: str
    path: str
    at: float  # by the wall clock
    client: str = ""
    model: str = ""
    status: int | None = None  # None while it runs
    seconds: float = 0.0
    usages: list[Usage] = field(default_factory=list)  # one for each reply
    problem: str = ""
    notices: tuple[str, ...] = ()


class Traffic:
    def __init__(self) -> None:
        self.address: str | None = None  # None while the API is off
        self.needs_key = False
        self._visits: deque[Visit] = deque(maxlen=_KEPT)
        self._lock = threading.Lock()

    def add(self, visit: Visit) -> None:
        with self._lock:
            self._visits.appendleft(visit)

    def recent(self) -> list[Visit]:
        """Copies, newest first."""
        with self._lock:
            return [replace(visit, usages=list(visit.usages)) for visit in self._visits]
