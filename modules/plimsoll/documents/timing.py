"""How long a job will take, and how long is left."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from plimsoll.documents.results import Working


@dataclass(frozen=True)
class Speed:
    """Tokens a second."""

    reading: float
    writing: float

    def seconds(self, read: float, written: float) -> float:
        return read / self.reading + written / self.writing


def in_words(seconds: float) -> str:
    if seconds < 10:
        return "a few seconds"
    if seconds < 55:
        return f"about {round(seconds / 5) * 5} seconds"
    minutes = round(seconds / 60)
    if minutes < 90:
        return "about a minute" if minutes == 1 else f"about {minutes} minutes"
    return f"about {round(minutes / 60, 1):g} hours"


class Meter:
    """Follows a job's steps, each with its foreseen seconds, and corrects the rest by how they went."""

    def __init__(
        self,
        steps: dict[object, float],
        report: Callable[[Working], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._steps = steps
        self._report = report
        self._clock = clock
        self._started = clock()
        self._lock = threading.Lock()
        self._shares: dict[object, float] = {}
        self._total = sum(steps.values())
        self._done = 0.0
        self._skipped = 0.0
        self._label = ""

    def begin(self, label: str) -> None:
        self._label = label
        self.advance(None, 0)

    def advance(self, step: object, share: float, skipped: bool = False) -> None:
        """`share` of the step is done. A skipped one was kept from before, and says nothing of the speed."""
        with self._lock:
            before = self._shares.get(step, 0)
            self._shares[step] = max(before, min(share, 1))
            gained = (self._shares[step] - before) * self._steps.get(step, 0)
            self._done += gained
            self._skipped += gained if skipped else 0
            # The estimate counts as a little evidence of its own, so that the first seconds do not swing it.
            prior = min(self._total / 20, 10) or 1
            pace = (self._clock() - self._started + prior) / (self._done - self._skipped + prior)
            fraction = min(self._done / self._total, 1) if self._total else None
            self._report(Working(self._label, fraction, max(self._total - self._done, 0) * pace))
