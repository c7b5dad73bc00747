"""One reply, from waiting for the model to its last word, on a thread that belongs to no page."""

import concurrent.futures
import contextlib
import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.events import Done, Event, Failed, FinishReason, Progress, Queued, Text, Usage
from plimsoll.core.text import whole_characters
from plimsoll.core.work import Stage
from plimsoll.engine.backend import BackendStatus, LoadedModel
from plimsoll.engine.job import Job, Request
from plimsoll.prompts.pieces import Answer, Piece, ReplyParser, Thought

_log = logging.getLogger(__name__)
_SAVE_SECONDS = 0.8  # with the time that a save takes, at most a second is ever unsaved
_STOP_SECONDS = 3.0  # how long a stopped reply may take to end before it is given up on
_WAITING = Stage("Waiting")


@dataclass(frozen=True)
class Extras:
    """From a Writer: these are merged into the reply's extras."""

    values: Mapping[str, Any]


@dataclass(frozen=True)
class Rewrite:
    """From a Writer: this takes the place of the text that it has written so far."""

    text: str
    with_what_was_begun: bool = False  # also of the text that it was continuing


@dataclass(frozen=True)
class Notes:
    sentences: tuple[str, ...]


Step = Event | Stage | Extras | Rewrite | Notes | Thought | Job  # a Job is one for Stop to cancel
# Writes a reply that takes more than one request. It is given the flag that Stop sets.
Writer = Callable[[threading.Event], Iterable[Step]]


@dataclass(frozen=True)
class Plan:
    request: Request | Writer
    notes: tuple[str, ...] = ()
    lead_in: str = ""  # goes before the first text
    parser: ReplyParser | None = None  # parts reasoning from the answer; without one, all is the answer
    unseen: tuple[int, ...] = ()  # the ids of the messages that the prompt leaves out
    extras: Mapping[str, Any] = field(default_factory=dict)
    afterword: Callable[[str], Iterable[Step]] = lambda text: ()  # is given the text, once that is whole
    submit: Callable[[Request], Job] | None = None  # in place of the back end's
    pictures: frozenset[str] = frozenset()  # the keys of those that the prompt was given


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
    reasoning: str = ""
    unseen: tuple[int, ...] = ()
    extras: Mapping[str, Any] = field(default_factory=dict)
    is_whole: bool = False  # its text replaces what was begun, and does not follow it


class Source(Protocol):
    """As much of a back end as a reply needs."""

    def status(self) -> BackendStatus: ...

    def wait_until_ready(self, cancel: threading.Event | None = None) -> LoadedModel: ...

    def submit(self, request: Request) -> Job: ...


class Generation:
    """`save` gets the output about once a second, and `finish` exactly once, whatever happens."""

    def __init__(
        self,
        backend: Source,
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
        self._parser: ReplyParser | None = None
        self._unsaved = threading.Event()
        self._ended = threading.Event()
        self._saving = threading.Lock()  # so that no `save` comes after `finish`
        self._thread = threading.Thread(target=self._run, name="reply", daemon=True)

    @property
    def output(self) -> Output:
        """Without how it ended, so that no page says "Stopped" before the text is stored."""
        output = replace(self._output, finish_reason=None, usage=None, error=None)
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
        threading.Thread(target=self._keep_saving, name="save", daemon=True).start()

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
        self._finish_parsing()
        self._end(self._output)

    def _write(self) -> None:
        model = self._backend.wait_until_ready(self._cancel)
        self._update(model=whole_characters(model.facts.name))
        plan = self._plan_unless_stopped(model)
        self._update(notes=plan.notes, unseen=plan.unseen, extras=plan.extras)
        request, self._parser = plan.request, plan.parser
        submit = plan.submit or self._backend.submit
        for event in self._submit(request, submit) if isinstance(request, Request) else request(self._cancel):
            if isinstance(event, Text) and not self._output.text:
                self._update(text=plan.lead_in)
            self._take(event)
            if isinstance(event, Text | Extras | Rewrite | Thought):
                self._unsaved.set()
        self._finish_parsing()
        for event in plan.afterword(self._output.text):
            self._take(event)

    def _finish_parsing(self) -> None:
        parser, self._parser = self._parser, None
        if parser:
            self._add(parser.finish())

    def _submit(self, request: Request, submit: Callable[[Request], Job]) -> Job:
        self._update(seed=request.sampling.seed)
        return self._watch(submit(request))

    def _watch(self, job: Job) -> Job:
        self._job = job
        if self.stopping:  # `stop` came too early to see the job
            job.cancel()
        return job

    def _keep_saving(self) -> None:
        """On a thread of its own, so that the last words are saved even if the model then stalls."""
        while not self._ended.is_set() and self._unsaved.wait():
            self._unsaved.clear()
            # A full disk need not end the reply: `finish` tries again, and tells the user.
            with self._saving, contextlib.suppress(PlimsollError):
                if not self._ended.is_set():
                    self._save(self._output)
            self._ended.wait(_SAVE_SECONDS)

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

    def _take(self, event: Step) -> None:
        match event:
            case Stage():
                self._update(activity=event)
            case Job():
                self._watch(event)
            case Rewrite(text, is_whole):
                self._update(text=text, is_whole=is_whole, activity=None)
            case Notes(sentences):
                self._update(notes=tuple(dict.fromkeys((*self._output.notes, *sentences))))
            case Thought():
                self._add([event])
            case Extras(values):
                self._update(extras={**self._output.extras, **values})
            case Queued():
                self._update(activity=_WAITING)
            case Progress(done, total):
                self._update(activity=Stage("Reading the prompt", done / total if total else None))
            case Text(text) if self._parser:
                self._add(self._parser.feed(text))
            case Text(text):
                self._update(text=self._output.text + text, activity=None)
            case Done(reason, usage, seed, explanation=explanation, notices=notices):
                notes = (*self._output.notes, *notices, *filter(None, [explanation]))
                self._update(finish_reason=reason, usage=usage, seed=seed, notes=notes)
            case Failed(message):
                self._update(error=whole_characters(message))

    def _add(self, pieces: list[Piece]) -> None:
        answer = "".join(piece.text for piece in pieces if isinstance(piece, Answer))
        thought = "".join(piece.text for piece in pieces if isinstance(piece, Thought))
        output = self._output
        self._update(text=output.text + answer, reasoning=output.reasoning + thought, activity=None)

    def _update(self, **changes: Any) -> None:
        self._output = replace(self._output, **changes)

    def _end(self, output: Output) -> None:
        with self._saving:
            if not self._ended.is_set():
                self._ended.set()
                self._unsaved.set()  # wakes the thread that saves, so that it ends
                self._finish(replace(output, activity=None))
