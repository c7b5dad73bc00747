"""Where a trial runs: a load of its own, which is not remembered and gives way to real requests."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.engine.backend import Backend, Worker
from plimsoll.engine.growth import Growth
from plimsoll.engine.lease import Lease
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.local import LocalBackend
from plimsoll.engine.local_worker import Surroundings
from plimsoll.engine.planner import Planner
from plimsoll.engine.pool import Engine
from plimsoll.engine.room import Room
from plimsoll.options.load import LoadOptions

_POLL_SECONDS = 0.05
_CALM_SECONDS = 3  # after a request, since the next often follows at once
_Result = TypeVar("_Result")


class Stand:
    """The page's model rests during a trial, so that there is never a second copy of it."""

    def __init__(self, engine: Engine, room: Room, loaders: Loaders, planner: Planner) -> None:
        self.trial: Worker | None = None  # the newest
        self.planner = planner
        self._engine = engine
        self._room = room
        self._loaders = loaders

    def run(
        self, facts: ModelFacts, options: LoadOptions, action: Callable[[Backend], _Result], work: Work
    ) -> _Result:
        """A trial that a request has disturbed is made again. Raises Cancelled, or the trial's error."""
        while True:
            self.wait_for_quiet(work)
            if not self._rest_the_chosen_model(work):
                continue
            disturbed = threading.Event()
            try:
                result = self._attempt(facts, options, action, work, disturbed)
                if not disturbed.is_set():
                    return result
            except PlimsollError:
                work.check()
                if not disturbed.is_set():
                    raise

    def wait_for_quiet(self, work: Work) -> None:
        work.check()
        until = 0.0
        while (busy := self._is_busy()) or time.monotonic() < until:
            until = time.monotonic() + _CALM_SECONDS if busy else until
            work.report("Waiting until no reply is being written")
            time.sleep(_POLL_SECONDS)

    def _is_busy(self) -> bool:
        others = [worker for worker in self._engine.workers() if worker is not self.trial]
        return any(not self._engine.is_idle(each) or each.status().state == "loading" for each in others)

    def _rest_the_chosen_model(self, work: Work) -> bool:
        chosen = self._engine.current()
        if not chosen or (status := chosen.status()).state != "ready":
            return True
        reason = f"{status.name} rests while it is being tuned. A message loads it again, and tuning waits."
        if not self._engine.evict(chosen, reason):
            return False
        while chosen.status().pid == status.pid:
            work.check()
            time.sleep(_POLL_SECONDS)
        return True

    def _attempt(
        self,
        facts: ModelFacts,
        options: LoadOptions,
        action: Callable[[Backend], _Result],
        work: Work,
        disturbed: threading.Event,
    ) -> _Result:
        surroundings = Surroundings(self._loaders, Growth(self.planner), self._room, lambda model: None)
        backend = LocalBackend(facts.name, lambda _: facts, lambda _: options, surroundings, facts)
        ended = threading.Event()

        def give_way() -> None:
            try:
                while not (ended.wait(_POLL_SECONDS) or self._is_busy()):
                    work.check()
            except Cancelled:
                pass  # `run` sees it too
            # The page's model closes a guest of the same files as soon as it wakes.
            if self._is_busy() or backend.status().state == "closed":
                disturbed.set()
            self._engine.remove(backend)

        guard = threading.Thread(target=give_way, name="trial", daemon=True)
        self.trial = backend
        with Lease(self._engine, backend, 1, work.cancel):
            self._engine.add_guest(backend)
            guard.start()
            try:
                backend.start()
                backend.wait_until_ready(work.cancel)
                return action(backend)
            finally:
                ended.set()
                guard.join()
