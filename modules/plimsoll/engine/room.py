"""Makes room for a load: what fits beside it stays, and otherwise the least recently used idle ones leave."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from plimsoll.core.errors import Cancelled, ModelsBusy
from plimsoll.core.work import Work
from plimsoll.engine.backend import Worker
from plimsoll.engine.pool import Engine
from plimsoll.memory.advice import Advice
from plimsoll.memory.plan import Plan
from plimsoll.memory.sharing import is_as_good

_POLL_SECONDS = 0.02
_REPLAN_SECONDS = 2

PlanBeside = Callable[[Sequence[Plan]], Advice]


class Room:
    """Loads take turns, so that two never count on the same memory."""

    def __init__(self, engine: Engine, patience_seconds: float = 120) -> None:
        self.patience_seconds = patience_seconds
        self._engine = engine
        self._turn = threading.Lock()

    def plans_beside(self, worker: Worker) -> list[Plan]:
        return _plans(self._others(worker))

    @contextmanager
    def taken_for(self, worker: Worker, alone: Advice, beside: PlanBeside, work: Work) -> Iterator[Advice]:
        """Gives the plan to load by, within the block. `alone` is the plan if all others leave."""
        self._engine.replace_older(worker)
        deadline = None
        while True:
            while not self._turn.acquire(timeout=_POLL_SECONDS):
                work.report("Waiting for another model to load")
            try:
                work.check()
                busy = self._busy(worker)
                if advice := self._clear(worker, alone, beside):
                    yield advice
                    return
            finally:
                self._turn.release()
            deadline = deadline or time.monotonic() + self.patience_seconds
            self._wait_for_change(worker, busy, deadline, work)

    def _clear(self, worker: Worker, alone: Advice, beside: PlanBeside) -> Advice | None:
        """None, with nothing unloaded, where the idle ones cannot make enough room."""
        others = self._engine.by_last_use(self._others(worker))

        def without(leaving: Sequence[Worker]) -> Advice | None:
            if not (staying := _plans([other for other in others if other not in leaving])):
                return alone
            advice = beside(staying)
            return advice if is_as_good(advice.plan, alone.plan) else None

        idle, leaving = list(filter(self._engine.is_idle, others)), list[Worker]()
        while not (advice := without(leaving)):
            if not idle:
                return None
            leaving.append(idle.pop(0))
        for other in reversed(leaving[:-1]):  # a small one need not go, now that a large one does
            if sparing := without(fewer := [each for each in leaving if each is not other]):
                advice, leaving = sparing, fewer
        for other in leaving:
            reason = f"{other.status().name} was unloaded to make room for {alone.subject.facts.name}."
            if not self._engine.evict(other, f"{reason} The next message loads it again."):
                return None
        return advice

    def _wait_for_change(self, worker: Worker, busy: list[Worker], deadline: float, work: Work) -> None:
        names = " and ".join(other.status().name for other in busy) or "another model"
        if time.monotonic() >= deadline:
            raise ModelsBusy(
                f"{worker.status().name} does not fit beside {names}, which is still in use. "
                "Try again later, or unload that on the Model tab."
            )
        replan_at = min(deadline, time.monotonic() + _REPLAN_SECONDS)
        while True:
            work.report(f"Waiting for {names} to finish")
            time.sleep(_POLL_SECONDS)
            if worker in self._engine.guests() and self._engine.is_idle(worker):
                raise Cancelled("Stopped, since no request waits for it any more.")
            if self._busy(worker) != busy or time.monotonic() >= replan_at:
                return

    def _others(self, worker: Worker) -> list[Worker]:
        return [other for other in self._engine.workers() if other is not worker and other.status().pid]

    def _busy(self, worker: Worker) -> list[Worker]:
        return [other for other in self._others(worker) if not self._engine.is_idle(other)]


def _plans(workers: Sequence[Worker]) -> list[Plan]:
    return [advice.plan for worker in workers if (advice := worker.status().advice)]
