"""Unloads a model when memory is dangerously short, or when it has been idle for long."""

import logging
import threading

from plimsoll.engine.backend import Backend
from plimsoll.engine.pool import Engine
from plimsoll.memory.pressure import danger, nears_danger
from plimsoll.memory.samples import ModelSample, Samples

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_DROPS = 30


def find_worker(engine: Engine) -> Backend | None:
    """The newest back end that has a process on this computer."""
    return next((backend for backend in reversed(engine.backends()) if backend.status().pid), None)


def describe_worker(engine: Engine) -> ModelSample | None:
    backend = find_worker(engine)
    if not backend or not (status := backend.status()).pid:
        return None
    activity = backend.activity()
    return ModelSample(
        status.pid,
        loading=status.state == "loading",
        running=activity.running > 0,
        tokens_per_second=activity.tokens_per_second,
        context_tokens=activity.context_tokens,
        n_ctx=status.model.n_ctx if status.model else 0,
    )


class Protection:
    """`check` is called with each sample and never waits for a worker, which may be stuck in swap."""

    def __init__(self, engine: Engine, idle_minutes: float = 0) -> None:
        self.explanation = ""  # of the last emergency, until the model is loaded again
        self._engine = engine
        self._idle_minutes = idle_minutes
        self._dropped_at = -float(_SECONDS_BETWEEN_DROPS)

    def check(self, samples: Samples) -> None:
        backend, now = find_worker(self._engine), samples[-1]
        if not backend or not now.model or now.model.pid != backend.status().pid:
            return
        if reason := danger(samples):
            self._stop(backend, reason)
            return
        self.explanation = ""
        # No sooner, since a cached prompt is slow to read again.
        if nears_danger(samples) and now.time - self._dropped_at >= _SECONDS_BETWEEN_DROPS:
            self._dropped_at = now.time
            _log.info("Memory is short, so the cached prompts were dropped.")
            threading.Thread(target=backend.drop_caches, daemon=True).start()
        if minutes := self._idle_minutes:
            backend.rest(
                f"{backend.status().name} was unloaded after {minutes:g} idle minute{'s' * (minutes != 1)}. "
                "The next message loads it again.",
                if_idle_for=60 * minutes,
            )

    def _stop(self, backend: Backend, reason: str) -> None:
        status = backend.status()
        action = "stopped loading" if status.state == "loading" else "stopped and unloaded"
        self.explanation = (
            f"Plimsoll {action} {status.name} to keep the computer responsive: {reason}. "
            "Close other programs, or load it with a shorter context or a smaller cache type."
        )
        backend.rest(self.explanation)
