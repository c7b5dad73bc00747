"""One reply, from waiting for the model to its last word, on a thread that belongs to no page."""

import concurrent.futures
import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from plimsoll.chats.text import whole_characters
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.events import Done, Event, Failed, FinishReason, Progress, Queued, Text, Usage
from plimsoll.core.work import Stage
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Job, Request

_log = logging.getLogger(__name__)
_SAVE_SECONDS = 1.0
_STOP_SECONDS = 3.0  # how long a stopped reply may take to end before it is given up on
_WAITING = Stage("Waiting")


@dataclass(frozen=True)
class Plan:
    request: Request
    notes: tuple[str, ...] = ()
    lead_in: str = ""  # goes before the first text


@dataclass(frozen=True)
class Output:
    """The reply so far. At its end it has a finish_reason or an error."""

    text: str = ""
    activity: Stage | None = None
    model: str | None = None
    seed: int | None = None
    usage: Usage | None = None
    finish_reason: FinishReason | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()


class Generation:
    """`save` gets the output about once a second, and `finish` exactly once, whatever happens."""

    def __init__(
        self,
        backend: Backend,
        plan: Callable[[LoadedModel], Plan],
        save: Callable[[Output], None],
        finish: Callable[[Output], None],
    ) -> None:
        self._backend = backend
        self._plan = plan
        self._save = save
        self._finish = finish
        self._output = Output(activity=_WAITING)
        self._cancel = threading.Event()
        self._job: Job | None = None
        self._finished = threading.Lock()  # taken once, and never released
        self._thread = threading.Thread(target=self._run, name="reply", daemon=True)

    @property
    def output(self) -> Output:
        output = self._output
        if output.activity is _WAITING:
            status = self._backend.status()
            if status.state == "loading":
                return replace(output, activity=status.stage or Stage("Loading the model"))
        return output

    @property
    def stopping(self) -> bool:
        return self._cancel.is_set()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Returns at once."""
        self._cancel.set()
        if job := self._job:
            job.cancel()

    def stop_and_wait(self) -> None:
        """`finish` has been called when this returns, even if the back end hangs."""
        self.stop()
        self._thread.join(_STOP_SECONDS)
        self._end(replace(self._output, finish_reason="cancelled"))

    def _run(self) -> None:
        try:
            self._write()
        except PlimsollError as error:
            if isinstance(error, Cancelled) and self.stopping:
                self._update(finish_reason="cancelled")
            else:
                self._update(error=whole_characters(str(error)))
        except BaseException as error:
            _log.exception("A reply failed.")
            self._update(error=whole_characters(f"The reply failed with {type(error).__name__}: {error}"))
        self._end(self._output)

    def _write(self) -> None:
        model = self._backend.wait_until_ready(self._cancel)
        self._update(model=whole_characters(model.facts.name))
        plan = self._plan_unless_stopped(model)
        self._update(notes=plan.notes, seed=plan.request.sampling.seed)
        self._job = self._backend.submit(plan.request)
        if self.stopping:  # `stop` came too early to see the job
            self._job.cancel()
        saved_at = -math.inf
        for event in self._job:
            if isinstance(event, Text) and not self._output.text:
                self._update(text=plan.lead_in)
            self._take(event)
            if isinstance(event, Text) and time.monotonic() - saved_at >= _SAVE_SECONDS:
                saved_at = time.monotonic()
                # A full disk need not end the reply: `finish` tries again, and tells the user.
                with contextlib.suppress(PlimsollError):
                    self._save(self._output)

    def _plan_unless_stopped(self, model: LoadedModel) -> Plan:
        """Counting a huge paste or waiting out an endless template takes seconds. Stop must not."""
        future: concurrent.futures.Future[Plan] = concurrent.futures.Future()

        def make_plan() -> None:
            try:
                future.set_result(self._plan(model))
            except BaseException as error:
                future.set_exception(error)

        # Not an executor's thread, which the interpreter would wait for at exit.
        threading.Thread(target=make_plan, name="plan", daemon=True).start()
        while not self.stopping:
            if concurrent.futures.wait([future], timeout=0.05).done:
                return future.result()
        raise Cancelled("Stopped.")

    def _take(self, event: Event) -> None:
        match event:
            case Queued():
                self._update(activity=_WAITING)
            case Progress(done, total):
                self._update(activity=Stage("Reading the prompt", done / total if total else None))
            case Text(text):
                self._update(text=self._output.text + text, activity=None)
            case Done(reason, usage, seed, explanation=explanation, notices=notices):
                notes = (*self._output.notes, *notices, *filter(None, [explanation]))
                self._update(finish_reason=reason, usage=usage, seed=seed, notes=notes)
            case Failed(message):
                self._update(error=whole_characters(message))

    def _update(self, **changes: Any) -> None:
        self._output = replace(self._output, **changes)

    def _end(self, output: Output) -> None:
        if self._finished.acquire(blocking=False):
            self._finish(replace(output, activity=None))
