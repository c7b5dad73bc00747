"""One embedding model's worker, from its plan to its end. It is never started twice."""

import logging
import threading
import time
from dataclasses import replace
from typing import Any

from plimsoll.core.errors import Cancelled, ModelsBusy, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Stage, Work
from plimsoll.engine.backend import Activity, BackendStatus
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.planner import Planner
from plimsoll.engine.room import Room
from plimsoll.loaders.embedding import library_for
from plimsoll.memory.advice import Advice, advise
from plimsoll.memory.sharing import beside
from plimsoll.options.load import LoadOptions
from plimsoll.processes.service import Service, as_plain_error

_log = logging.getLogger(__name__)
_UNLOADED = "The embedding model was unloaded. Try again."


class Embedder:
    def __init__(
        self, facts: ModelFacts, options: LoadOptions, loaders: Loaders, planner: Planner, room: Room
    ) -> None:
        self.facts = facts
        self.limit = 0  # of one input's tokens, once it has loaded
        self.vocabulary_size = 0
        self._options = options
        self._loaders = loaders
        self._planner = planner
        self._room = room
        self._lock = threading.Lock()
        self._status = BackendStatus(facts.name, "loading", Stage("Planning memory"), facts=facts)
        self._work = Work(lambda stage: self._update(stage=stage))
        self._settled = threading.Event()
        self._failure: type[PlimsollError] = PlimsollError
        self._service: Service | None = None
        self._calls: list[None] = []
        self._used_at = time.monotonic()

    def start(self) -> None:
        threading.Thread(target=self._load, name=f"model {self.facts.name}", daemon=True).start()

    def status(self) -> BackendStatus:
        status, pid = self._status, self._service.pid if self._service else None
        if status.state == "ready" and not pid:
            return replace(status, state="crashed", error="The embedding model's process ended. Try again.")
        return replace(status, pid=pid)

    def wait_until_ready(self, cancel: threading.Event | None) -> None:
        while not self._settled.wait(0.05):
            if cancel and cancel.is_set():
                raise Cancelled("Stopped.")
        self._require_ready()

    def call(self, method: str, *arguments: Any) -> Any:
        self._require_ready()
        assert self._service
        self._calls.append(None)
        try:
            return self._service.call(method, *arguments)
        except PlimsollError:
            if self._work.cancel.is_set():  # it was ended on purpose, and that reason is the better one
                self._require_ready()
            raise
        finally:
            self._used_at = time.monotonic()
            self._calls.pop()

    def activity(self) -> Activity:
        if calls := len(self._calls):
            return Activity(running=calls, reading=True, requests=calls, waiting=calls - 1)
        return Activity(idle_seconds=time.monotonic() - self._used_at if self._settled.is_set() else 0)

    def drop_caches(self) -> None:
        """It keeps none."""

    def rest(self, reason: str, if_idle_for: float = 0) -> bool:
        if self.activity().idle_seconds < if_idle_for:
            return False
        _log.info("%s", reason)
        self._end(state="resting", error=reason)
        return True

    def close(self) -> None:
        self._end(state="closed", error=_UNLOADED)

    def _require_ready(self) -> None:
        if (status := self.status()).state != "ready":
            raise self._failure(status.error or _UNLOADED)

    def _update(self, **changes: Any) -> None:
        with self._lock:
            if not self._work.cancel.is_set():
                self._status = replace(self._status, **changes)

    def _end(self, **changes: Any) -> None:
        self._update(stage=None, **changes)
        with self._lock:
            self._work.cancel.set()
        self._settled.set()
        if self._service:
            self._service.close()

    def _load(self) -> None:
        try:
            alone = self._plan()
            with self._room.taken_for(
                self,
                alone,
                lambda staying: advise(*beside(alone.subject, self._options, staying)),
                self._work,
            ) as advice:
                self._start_worker(advice)
        except Exception as error:
            self._failure = ModelsBusy if isinstance(error, ModelsBusy) else PlimsollError
            self._end(state="failed", error=str(as_plain_error(error)))

    def _plan(self) -> Advice:
        name, library = self.facts.name, library_for(self.facts)
        if not self._loaders.wait_until_usable(library, self._work):
            reason = self._loaders.state(library).reason
            raise PlimsollError(f"{name} needs {library}, which cannot be used: {reason}")
        advice = self._planner.advise(self.facts, self._options, afresh=True)
        if advice.refused:
            raise PlimsollError(f"{advice.summary} Choose a smaller embedding model.")
        self._update(advice=advice)
        return advice

    def _start_worker(self, advice: Advice) -> None:
        loader, options = advice.subject.loader, advice.plan.options
        self._update(advice=advice, stage=Stage("Loading the weights"))
        with self._lock:  # so that `_end` either prevents it or finds it
            self._work.check()
            self._service = Service(
                f"{loader.package}.{'gguf' if self.facts.format == 'gguf' else 'folder'}:Encoder",
                self.facts,
                options,
                role="The embedding model's process",
                environment=loader.environment,
            )
        self.vocabulary_size, self.limit = self._service.call("vocabulary_size"), options.n_ctx or 0
        _log.info("Loaded %s with %s (CPU, inputs of %d tokens).", self.facts.name, loader.name, self.limit)
        self._used_at = time.monotonic()
        self._update(state="ready", stage=None)
        self._settled.set()
