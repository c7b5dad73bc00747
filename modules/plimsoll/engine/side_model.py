"""The worker of a model that answers plain calls, from its plan to its end. It is never started twice."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from plimsoll.core.errors import Cancelled, ModelsBusy, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Stage, Work
from plimsoll.engine.backend import Activity, BackendStatus
from plimsoll.engine.room import Room
from plimsoll.memory.advice import Advice, advise
from plimsoll.memory.sharing import beside
from plimsoll.processes.service import Service, as_plain_error

_log = logging.getLogger(__name__)


class SideModel(ABC):
    """`title` names it at the start of a sentence. `facts` are for one that is in the catalog."""

    def __init__(self, name: str, title: str, room: Room, facts: ModelFacts | None = None) -> None:
        self._role = f"{title}'s process"
        self._unloaded = f"{title} was unloaded. Try again."
        self._room = room
        self._lock = threading.Lock()
        self._status = BackendStatus(name, "loading", Stage("Planning memory"), facts=facts)
        self._work = Work(lambda stage: self._update(stage=stage))
        self._settled = threading.Event()
        self._failure: type[PlimsollError] = PlimsollError
        self._service: Service | None = None
        self._calls: list[None] = []
        self._used_at = time.monotonic()

    def start(self) -> None:
        threading.Thread(target=self._load, name=f"model {self._status.name}", daemon=True).start()

    def status(self) -> BackendStatus:
        status, pid = self._status, self._service.pid if self._service else None
        if status.state == "ready" and not pid:
            return replace(status, state="crashed", error=f"{self._role} ended. Try again.")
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

    def drop_caches(self) -> None:  # noqa: B027
        """It keeps none."""

    def rest(self, reason: str, if_idle_for: float = 0) -> bool:
        if self.activity().idle_seconds < if_idle_for:
            return False
        _log.info("%s", reason)
        self._end(state="resting", error=reason)
        return True

    def close(self) -> None:
        self._end(state="closed", error=self._unloaded)

    def _require_ready(self) -> None:
        if (status := self.status()).state != "ready":
            raise self._failure(status.error or self._unloaded)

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
            self._update(advice=alone)
            with self._room.taken_for(
                self,
                alone,
                lambda staying: advise(*beside(alone.subject, alone.asked, staying)),
                self._work,
            ) as advice:
                self._update(advice=advice, stage=Stage("Loading the weights"))
                with self._lock:  # so that `_end` either prevents it or finds it
                    self._work.check()
                    self._service = self._new_service(advice)
                self._warm_up(self._service, advice)
                self._used_at = time.monotonic()
                self._update(state="ready", stage=None)
                self._settled.set()
        except Exception as error:
            self._failure = ModelsBusy if isinstance(error, ModelsBusy) else PlimsollError
            self._end(state="failed", error=str(as_plain_error(error)))

    @abstractmethod
    def _plan(self) -> Advice:
        """For it alone. Raises PlimsollError if it does not fit."""

    @abstractmethod
    def _new_service(self, advice: Advice) -> Service: ...

    @abstractmethod
    def _warm_up(self, service: Service, advice: Advice) -> None:
        """Makes the first call, which loads the model."""
