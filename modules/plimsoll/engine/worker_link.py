"""The app's end of one worker process: loading it, and passing each request's events to its job."""

import itertools
import os
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done, Failed, ProcessorFailed, Usage
from plimsoll.core.prompt import Prompt
from plimsoll.core.work import Stage, Work
from plimsoll.engine.activity import ActivityMeter
from plimsoll.engine.job import Job, Request
from plimsoll.engine.reply_log import log_ending
from plimsoll.loaders.heavy import LoadReport
from plimsoll.loaders.sight import Layout, Size
from plimsoll.processes.child import Child, ChildDied
from plimsoll.worker.protocol import (
    Answer,
    Cancel,
    Command,
    DropCaches,
    Flush,
    Flushed,
    Flushing,
    Generate,
    Load,
    Loaded,
    LoadFailed,
    Measure,
    Measured,
    ReadAhead,
    Report,
)

# By default OpenMP's threads spin for milliseconds at each barrier. When a browser takes one of the cores,
# the thread that they wait for is then kept from running, and the speed collapses.
_SPIN_COUNT = "1000"
_STOP_SECONDS = 0.8
# For a worker to begin saving its prompts, which one that hangs never does, and then to finish.
_FLUSH_BEGIN_SECONDS, _FLUSH_SECONDS = 3, 6


class LoaderFailed(PlimsollError):
    """The loader said that it cannot load the model; it did not crash."""


class WorkerLink:
    """One thread calls `load`, `relay` and `finish`, in that order. The rest is for any thread."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        environment = {"GOMP_SPINCOUNT": os.environ.get("GOMP_SPINCOUNT", _SPIN_COUNT), **environment}
        self._child: Child[Command, Answer] = Child(
            "plimsoll.worker.main:run", "The model's process", environment
        )
        self.pid = self._child.pid
        self.meter = ActivityMeter()
        self._ids = itertools.count()
        self._lock = threading.Lock()
        self._jobs: dict[int, Job] = {}
        self._measuring: dict[Size, Future[Layout | str]] = {}
        self._ending: str | None = None
        self._may_hold_unsaved = False
        self._flushing, self._flushed = threading.Event(), threading.Event()

    @property
    def alive(self) -> bool:
        return self._child.alive

    def load(self, command: Load, work: Work) -> LoadReport:
        self._child.send(command)
        while True:
            match self._child.receive():
                case Stage(label, fraction):
                    work.report(label, fraction)
                case Loaded(report):
                    return report
                case LoadFailed(message):
                    raise LoaderFailed(message)

    def relay(self) -> str:
        """Returns when the process has died, with how."""
        try:
            while True:
                match self._child.receive():
                    case Report() as report:
                        self._pass_on(report)
                    case Measured(size, layout):
                        self._measured(size, layout)
                    case Flushing():
                        self._flushing.set()
                    case Flushed():
                        self._flushed.set()
        except ChildDied as death:
            return str(death)
        finally:
            self._flushing.set()
            self._flushed.set()

    def finish(self, message: str) -> None:
        """Ends the process, and fails with `message` every job that is left or comes later."""
        self._child.close()
        with self._lock:
            self._ending = message
            jobs, self._jobs = self._jobs, {}
            measuring, self._measuring = self._measuring, {}
        for job in jobs.values():
            job.emit(Failed(message))
        for answer in measuring.values():
            answer.set_exception(ChildDied(message))

    def lay_out(self, size: Size) -> Layout:
        """Waits for the worker's present step. Raises ChildDied if it ends first."""
        with self._lock:
            if self._ending:
                raise ChildDied(self._ending)
            answer = self._measuring.setdefault(size, Future())
        self._send(Measure(size))
        if isinstance(layout := answer.result(), str):
            raise PlimsollError(layout)
        return layout

    def start(
        self,
        job: Job,
        prompt: tuple[int, ...],
        request: Request,
        seed: int,
        arrival: AbstractContextManager[None],
    ) -> None:
        """The meter begins to count the job inside `arrival`."""
        with self._lock:
            if self._ending:
                raise PlimsollError(self._ending)
            request_id = next(self._ids)
            self._jobs[request_id] = job
        with arrival:
            self.meter.begin(request_id, len(prompt))
        self._may_hold_unsaved |= bool(request.owner)
        self._send(
            Generate(
                request_id,
                prompt,
                request.sampling,
                seed,
                request.form,
                request.survey,
                request.owner,
                request.processors,
                request.prompt.pictures if isinstance(request.prompt, Prompt) else (),
            )
        )
        job.when_cancelled(lambda: self._cancel(request_id, seed))

    def drop_caches(self) -> None:
        self._send(DropCaches())

    def read_ahead(self, owner: str) -> None:
        self._send_without_waiting(ReadAhead(owner))

    def flush(self) -> None:
        """Before `kill`: gives it a few seconds to save its prompts to the disk."""
        if self._may_hold_unsaved and self.alive:
            self._send_without_waiting(Flush())
            if self._flushing.wait(_FLUSH_BEGIN_SECONDS):
                self._flushed.wait(_FLUSH_SECONDS)

    def kill(self) -> None:
        self._child.kill()

    def _measured(self, size: Size, layout: Layout | str) -> None:
        with self._lock:
            if answer := self._measuring.pop(size, None):
                answer.set_result(layout)

    def _pass_on(self, report: Report) -> None:
        if not isinstance(report.event, ProcessorFailed):
            self.meter.note(report.id, report.event)
        with self._lock:
            job = self._jobs.get(report.id)
            if isinstance(report.event, Done | Failed):
                log_ending(report.event)
                self._jobs.pop(report.id, None)
            if job:
                job.emit(report.event)

    def _send_without_waiting(self, command: Command) -> None:
        """A long prompt on its way to a busy worker fills the pipe."""
        threading.Thread(target=self._send, args=[command], daemon=True).start()

    def _cancel(self, request_id: int, seed: int) -> None:
        """The worker sees it after its present step. The job does not wait for a long one."""

        def give_up() -> None:
            with self._lock:
                if job := self._jobs.pop(request_id, None):
                    job.emit(
                        Done("cancelled", Usage(), seed, explanation="Stopped while the model was busy.")
                    )

        timer = threading.Timer(_STOP_SECONDS, give_up)
        timer.daemon = True
        timer.start()
        self._send(Cancel(request_id))

    def _send(self, command: Command) -> None:
        try:
            self._child.send(command)
        except ChildDied:
            return  # `relay` sees it too, and the job is failed then
