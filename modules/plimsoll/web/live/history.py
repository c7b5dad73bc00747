"""The chart's feed: the last minutes once, then each new sample, and only while the chart is in view."""

from collections.abc import Callable
from typing import Any

from plimsoll.core.units import MIB
from plimsoll.memory.monitor import HISTORY_SECONDS
from plimsoll.memory.samples import MemorySample, Samples


class HistoryFeed:
    interval = 1.0

    def __init__(self, history: Callable[[], Samples]) -> None:
        self._history = history
        self._wanted: object = None  # a new object for each time that the chart comes into view
        self._served: object = None
        self._sent_until = 0.0

    def follow(self, wanted: bool) -> None:
        self._wanted = object() if wanted else None

    def poll(self) -> dict[str, Any] | None:
        if not (wanted := self._wanted):
            return None
        afresh, samples = wanted is not self._served, self._history()
        news = [sample for sample in samples if afresh or sample.time > self._sent_until]
        if not news:
            return None
        self._served, self._sent_until = wanted, news[-1].time
        return {
            "afresh": afresh,
            "seconds": HISTORY_SECONDS,
            "ramTotal": round(news[-1].ram_total / MIB),
            "points": [_point(sample) for sample in news],
        }


def _point(sample: MemorySample) -> dict[str, float]:
    """In MiB, and MiB a second."""
    return {
        "time": round(sample.time, 1),
        "ram": round(sample.ram_used / MIB),
        "model": round(sample.model.resident / MIB) if sample.model else 0,
        "swap": round(sample.swap_used / MIB),
        "swapTraffic": round((sample.swap_in + sample.swap_out) / MIB, 1),
        "pageIns": round(sample.page_ins / MIB, 1),
    }
