"""Extensions' own kinds of model, each loaded on demand in a worker, under the memory plan."""

import logging
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import format_bytes
from plimsoll.engine.planner import Planner
from plimsoll.engine.pool import Engine
from plimsoll.engine.room import Room
from plimsoll.engine.side_model import SideModel
from plimsoll.extension.providers import Needs
from plimsoll.loaders.extension import Owner, WorkerHolder, shape_of
from plimsoll.memory.advice import Advice, advise
from plimsoll.memory.plan import Subject
from plimsoll.options.load import LoadOptions
from plimsoll.processes.service import Service

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """Equal orders share a worker."""

    owner: Owner
    name: str
    memory: int
    factory: str  # as for a Service; what it makes has a method `is_ready`
    arguments: tuple[object, ...]
    idle_minutes: float = field(default=0, compare=False)


class ExtensionWorkers:
    """Safe from any thread."""

    def __init__(self, engine: Engine, room: Room, planner: Planner, flags: LoadOptions) -> None:
        self._engine = engine
        self._room = room
        self._planner = planner
        self._flags = flags

    def call(self, order: Order, method: str, *arguments: Any) -> Any:
        with self._engine.lock:
            if not order.owner.is_running:
                raise PlimsollError(f"The extension {order.owner.name} is switched off.")
            self._engine.require_places()
            worker = self._running(order) or self._start(order)
            self._engine.claim(worker, 1)
        try:
            worker.wait_until_ready(None)
            return worker.call(method, *arguments)
        finally:
            with self._engine.lock:
                self._engine.release(worker, 1)
                self._evict_when_idle(worker, order.idle_minutes)

    def end(self, owner: Owner) -> None:
        with self._engine.lock:
            for worker in self._of(owner):
                self._engine.remove(worker)

    def _evict_when_idle(self, worker: "_Worker", minutes: float) -> None:
        """Each call's end starts the wait anew, so one that finds the worker busy need not be repeated."""
        if worker.idle_timer:
            worker.idle_timer.cancel()
        if minutes and worker.status().state == "ready":
            reason = f"{worker.order.name} was unloaded after {minutes:g} idle minute{'s' * (minutes != 1)}."
            worker.idle_timer = threading.Timer(60 * minutes, self._engine.evict, [worker, reason])
            worker.idle_timer.daemon = True
            worker.idle_timer.start()

    def _of(self, owner: Owner) -> list["_Worker"]:
        return [
            each for each in self._engine.guests() if isinstance(each, _Worker) and each.order.owner is owner
        ]

    def _running(self, order: Order) -> "_Worker | None":
        alike = (each for each in self._of(order.owner) if each.order == order)
        return next((each for each in alike if each.status().state in ("loading", "ready")), None)

    def _start(self, order: Order) -> "_Worker":
        for earlier in self._of(order.owner):
            if earlier.order.name == order.name and self._engine.is_idle(earlier):  # with other settings
                self._engine.remove(earlier)
        worker = _Worker(order, self._flags, self._planner, self._room)
        self._engine.add_guest(worker)
        worker.start()
        return worker


class _Worker(SideModel):
    def __init__(self, order: Order, flags: LoadOptions, planner: Planner, room: Room) -> None:
        super().__init__(order.name, order.name, room)
        self.order = order
        self.idle_timer: threading.Timer | None = None
        self._flags = flags
        self._planner = planner

    def close(self) -> None:
        if self.idle_timer:
            self.idle_timer.cancel()
        super().close()

    def _plan(self) -> Advice:
        order = self.order
        facts = ModelFacts(order.name, Path(), "pytorch")  # the plan takes only the name from these
        holder, hardware = WorkerHolder(order.owner.name), self._planner.in_main_memory()
        options = LoadOptions(memory_budget=self._flags.memory_budget, force=self._flags.force)
        advice = advise(Subject(facts, shape_of(Needs(order.memory)), holder, hardware), options)
        needed, budget = format_bytes(advice.plan.cost.total), format_bytes(advice.plan.budget_bytes)
        figures = f"it needs {needed}, and {budget} can be had"
        if advice.refused:
            raise PlimsollError(
                f"{order.name} does not fit: {figures}. Choose a smaller model for the extension "
                f"{order.owner.name}, or start with --force."
            )
        if advice.plan.verdict != "fits":
            _log.warning("%s may be slow unless you close other programs: %s.", order.name, figures)
        return advice

    def _new_service(self, advice: Advice) -> Service:
        threads = self._flags.threads or advice.subject.hardware.usable_cores
        environment = {"OMP_NUM_THREADS": str(threads)}
        return Service(self.order.factory, *self.order.arguments, role=self._role, environment=environment)

    def _warm_up(self, service: Service, advice: Advice) -> None:
        service.call("is_ready")
        _log.info("Loaded %s for the extension %s.", self.order.name, self.order.owner.name)
