"""Unloads models when memory is dangerously short, or when they have been idle for long."""

import logging
import threading

from plimsoll.engine.backend import Worker
from plimsoll.engine.pool import Engine
from plimsoll.memory.pressure import danger, nears_danger
from plimsoll.memory.samples import MemorySample, ModelSample, Samples

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_DROPS = 30


def find_worker(engine: Engine) -> Worker | None:
    """The one to watch: one that loads, else a language model at work, else the page's or the newest."""

    def rank(worker: Worker) -> tuple[bool, bool, bool]:
        status = worker.status()
        return status.state != "loading", status.model is None, not worker.activity().running

    return min(reversed(_with_processes(engine)), key=rank, default=None)


def describe_worker(engine: Engine) -> ModelSample | None:
    worker = find_worker(engine)
    if not worker or not (status := worker.status()).pid:
        return None
    activity = worker.activity()
    return ModelSample(
        status.pid,
        loading=status.state == "loading",
        running=activity.running > 0,
        tokens_per_second=activity.tokens_per_second,
        context_tokens=activity.context_tokens,
        n_ctx=status.model.n_ctx if status.model else 0,
        other_pids=frozenset(each.pid for each in engine.all_statuses() if each.pid) - {status.pid},
    )


class Protection:
    """`check` is called with each sample and never waits for a worker, which may be stuck in swap."""

    def __init__(self, engine: Engine, idle_minutes: float = 0) -> None:
        self.explanation = ""  # of the last emergency, until a model is loaded again
        self._engine = engine
        self._idle_minutes = idle_minutes
        self._dropped_at = -float(_SECONDS_BETWEEN_DROPS)
        self._pids_at_emergency: frozenset[int] = frozenset()

    def check(self, samples: Samples) -> None:
        workers, now = _with_processes(self._engine), samples[-1]
        # A sample from before a worker ended does not show what that gave back.
        if now.model and now.model.pids <= {worker.status().pid for worker in workers}:
            if reason := danger(samples):
                self._pids_at_emergency = now.model.pids
                self._stop(self._to_stop(workers, now), reason)
                return
            if not now.model.pids <= self._pids_at_emergency:
                self.explanation = ""
            self._relieve(workers, samples)
        if self._engine.lock.acquire(blocking=False):  # it is held while an evicted model saves its prompts
            try:
                self._engine.drop_stopped_guests()
            finally:
                self._engine.lock.release()

    def _relieve(self, workers: list[Worker], samples: Samples) -> None:
        # No sooner, since a cached prompt is slow to read again.
        if nears_danger(samples) and samples[-1].time - self._dropped_at >= _SECONDS_BETWEEN_DROPS:
            self._dropped_at = samples[-1].time
            _log.info("Memory is short, so the cached prompts were dropped.")
            for worker in workers:
                threading.Thread(target=worker.drop_caches, daemon=True).start()
        if minutes := self._idle_minutes:
            when = f"after {minutes:g} idle minute{'s' * (minutes != 1)}"
            for worker in workers:
                reason = f"{worker.status().name} was unloaded {when}. The next message loads it again."
                self._engine.evict(worker, reason, if_idle_for=60 * minutes)

    def _to_stop(self, workers: list[Worker], now: MemorySample) -> list[Worker]:
        """The idle ones, if they are large enough to help. There may be no time for a second try."""
        idle = [each for each in workers if each.status().state == "ready" and self._engine.is_idle(each)]
        held = sum(advice.plan.pools[0].cost.total for each in idle if (advice := each.status().advice))
        return idle if held >= now.ram_total / 20 else workers

    def _stop(self, workers: list[Worker], reason: str) -> None:
        statuses = [worker.status() for worker in workers]
        action = (
            "stopped loading" if {each.state for each in statuses} == {"loading"} else "stopped and unloaded"
        )
        self.explanation = (
            f"Plimsoll {action} {' and '.join(each.name for each in statuses)} to keep the computer "
            f"responsive: {reason}. "
            "Close other programs, or load it with a shorter context or a smaller cache type."
        )
        for worker in workers:
            worker.rest(self.explanation)


def _with_processes(engine: Engine) -> list[Worker]:
    return [worker for worker in engine.workers() if worker.status().pid]
