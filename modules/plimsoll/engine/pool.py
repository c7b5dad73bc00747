"""The workers that are loaded or loading, who is using each, and how many requests may wait."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from plimsoll.core.errors import QueueFull
from plimsoll.engine.backend import Backend, BackendStatus, Worker
from plimsoll.engine.queue_limit import QUEUE_LIMIT, QueueCounts

_A_MOMENT = 1e-9
_W = TypeVar("_W", bound=Worker)


class Engine:
    """The page's model is the *chosen* one. *Guests* were loaded because a request named them."""

    def __init__(self, queue_limit: int = QUEUE_LIMIT) -> None:
        self.lock = threading.RLock()  # hold it to find a worker and claim it in one step
        self._queue_limit = queue_limit
        self._chosen: list[Backend] = []  # oldest first; more than one while the page switches
        self._guests: list[Worker] = []
        self._claims: Counter[Worker] = Counter()
        self._released_at: dict[Worker, float] = {}

    def add(self, backend: Backend) -> None:
        """Makes it the chosen one, superseding other loads. The others serve until `replace_older`."""
        with self.lock:
            superseded = [other for other in self._chosen if other.status().state in ("loading", "failed")]
            self._guests = [guest for guest in self._guests if guest is not backend]
            self._chosen = [*self._chosen, backend]
            closing = [other for other in superseded if not self._keep_as_guest(other, backend)]
        self._remove_all(closing)

    def add_guest(self, worker: Worker) -> None:
        with self.lock:
            self._guests = [*self._guests, worker]

    def replace_older(self, worker: Worker) -> None:
        """Ends what a newly chosen model replaces: the one before it, and a guest of the same files."""
        with self.lock:
            if worker not in self._chosen:
                return
            older = self._chosen[: [*self._chosen].index(worker)]
            closing: list[Worker] = [other for other in older if not self._keep_as_guest(other, worker)]
            closing += [guest for guest in self._guests if _path(guest) == _path(worker)]
        self._remove_all(closing)

    def remove(self, worker: Worker) -> None:
        self._remove_all([worker])

    def current(self) -> Backend | None:
        """The newest chosen one that has not failed to load."""
        return next((each for each in reversed(self._chosen) if each.status().state != "failed"), None)

    def backends(self) -> list[Backend]:
        """The chosen ones."""
        return list(self._chosen)

    def statuses(self) -> list[BackendStatus]:
        """Of the chosen ones, oldest first. A load that failed stays here until the next one."""
        return [backend.status() for backend in self._chosen]

    def guests(self) -> list[Worker]:
        return list(self._guests)

    def workers(self) -> list[Worker]:
        return [*self._guests, *self._chosen]

    def all_statuses(self) -> list[BackendStatus]:
        return [worker.status() for worker in self.workers()]

    def by_last_use(self, workers: Sequence[_W]) -> list[_W]:
        """The least recently used first."""

        def idle_seconds(worker: _W) -> float:
            released = time.monotonic() - self._released_at.get(worker, 0)
            return min(worker.activity().idle_seconds, released) if self.is_idle(worker) else 0

        return sorted(workers, key=idle_seconds, reverse=True)

    def is_claimed(self, worker: Worker) -> bool:
        return worker in self._claims

    def is_idle(self, worker: Worker) -> bool:
        return not (self.is_claimed(worker) or worker.activity().requests)

    def claim(self, worker: Worker, places: int) -> None:
        """Until `release`, it is not evicted, and `places` of the queue are taken."""
        with self.lock:
            self._claims[worker] += places

    def release(self, worker: Worker, places: int) -> None:
        with self.lock:
            self._claims -= Counter({worker: places})
            if worker in self.workers():
                self._released_at[worker] = time.monotonic()
        self.drop_stopped_guests()

    def evict(self, worker: Worker, reason: str, if_idle_for: float = _A_MOMENT) -> bool:
        """Unless it is in use. The chosen model only rests, so that the next message loads it again."""
        with self.lock:
            if not (self.is_idle(worker) and worker.rest(reason, if_idle_for)):
                return False
            if worker in self._guests:
                self.remove(worker)
            return True

    def drop_stopped_guests(self) -> None:
        """Those that nobody waits for. The next request that names one starts afresh."""
        with self.lock:
            for guest in self._guests:
                if guest.status().state not in ("loading", "ready") and self.is_idle(guest):
                    self.remove(guest)

    def queue(self) -> QueueCounts:
        running = total = 0
        for worker in self.workers():
            activity = worker.activity()
            running += activity.requests - activity.waiting
            total += max(activity.requests, self._claims[worker])  # a claim's requests count once
        return QueueCounts(running, total - running, self._queue_limit)

    def require_places(self, places: int = 1) -> None:
        counts = self.queue()
        if counts.running + counts.waiting + places > counts.limit:
            raise QueueFull(counts.limit)

    def close(self) -> None:
        self._remove_all(self.workers())

    def _keep_as_guest(self, older: Backend, newer: Worker) -> bool:
        """A client's request outlives the page's change of model."""
        if not self.is_claimed(older) or older.status().state == "failed" or _path(older) == _path(newer):
            return False
        self._chosen = [other for other in self._chosen if other is not older]
        self.add_guest(older)
        return True

    def _remove_all(self, workers: Sequence[Worker]) -> None:
        with self.lock:
            self._chosen = [other for other in self._chosen if other not in workers]
            self._guests = [other for other in self._guests if other not in workers]
            for worker in workers:
                self._released_at.pop(worker, None)
        for worker in workers:
            worker.close()


def _path(worker: Worker) -> Path | None:
    facts = worker.status().facts
    return facts.path if facts else None
