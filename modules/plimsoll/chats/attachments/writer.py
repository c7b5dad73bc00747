"""A reply that is an analysis of documents too long for one prompt."""

import queue
import threading
from collections.abc import Iterator, Sequence

from plimsoll.chats.attachments.record import Outline, Recorder
from plimsoll.chats.attachments.stored import Attachment
from plimsoll.chats.generation import Extras, Rewrite, Step
from plimsoll.core.events import Done, Text
from plimsoll.core.work import Stage, Work
from plimsoll.documents.results import AnalysisEvent, Noted, Thinking, Working, Writing
from plimsoll.documents.service import Analyses
from plimsoll.documents.task import Task
from plimsoll.documents.timing import in_words
from plimsoll.engine.backend import Backend
from plimsoll.prompts.pieces import Thought


class AnalysisWriter:
    def __init__(
        self,
        analyses: Analyses,
        backend: Backend,
        task: Task,
        attachments: Sequence[Attachment],
        recorder: Recorder,
    ) -> None:
        self._analyses = analyses
        self._backend = backend
        self._task = task
        self._attachments = tuple(attachments)
        self._recorder = recorder
        self._events: queue.SimpleQueue[Step | BaseException | None] = queue.SimpleQueue()

    def __call__(self, cancel: threading.Event) -> Iterator[Step]:
        threading.Thread(target=self._run, args=[Work(self._events.put, cancel)], daemon=True).start()
        while (event := self._events.get()) is not None:
            if isinstance(event, BaseException):
                raise event
            yield event

    def _run(self, work: Work) -> None:
        try:
            self._analyse(work)
        except BaseException as error:
            self._events.put(error)
        self._events.put(None)

    def _analyse(self, work: Work) -> None:
        work.report("Planning how to read it")
        plan = self._analyses.plan(self._backend, self._task, work)
        begun = self._recorder.begin(
            Outline(self._task.request, self._attachments, plan.passages),
            method=plan.method,
            description=plan.description,
            longer=plan.longer_context,
        )
        self._events.put(Extras(begun))
        answer = self._analyses.run(self._backend, plan, work, self._pass_on)
        self._events.put(Rewrite(answer.text))  # with its citations
        if answer.text or answer.finish_reason != "cancelled":  # else the page offers to resume
            self._events.put(Extras(self._recorder.finish(answer)))
        self._events.put(Done(answer.finish_reason, answer.usage, answer.seed or 0, notices=answer.notices))

    def _pass_on(self, event: AnalysisEvent) -> None:
        match event:
            case Working(label, fraction, seconds):
                self._events.put(Stage(f"{label}, {in_words(seconds)} left" if seconds else label, fraction))
            case Noted(notes):
                self._events.put(Extras(self._recorder.add(notes)))
            case Thinking(text):
                self._events.put(Thought(text))
            case Writing(text):
                self._events.put(Text(text))
