"""Plans and runs analyses, for the page and for `summarize`."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from plimsoll import __version__
from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.documents.analysis import Analysis
from plimsoll.documents.asking import Asker
from plimsoll.documents.desk import Desk
from plimsoll.documents.document import Document
from plimsoll.documents.kept import Kept, fingerprint, key_of
from plimsoll.documents.planning import make_plan
from plimsoll.documents.results import AnalysisEvent, Answer
from plimsoll.documents.retrieval import Index, Stretch
from plimsoll.documents.task import Plan, Task
from plimsoll.documents.timing import Speed
from plimsoll.engine.backend import Backend
from plimsoll.engine.embeddings import Embeddings
from plimsoll.prompts.renderer import Renderer

_INDEXES_HELD = 4
_USUAL_SPEED = Speed(100, 20)


class Analyses:
    """Any thread may call. Calls block; they raise Cancelled once `work.cancel` is set."""

    def __init__(self, path: Path | None, renderer: Renderer, embeddings: Embeddings | None = None) -> None:
        self._kept = Kept(path)
        self._kept_in_memory = Kept(None)
        self._renderer = renderer
        self._embeddings = embeddings
        self._lock = threading.Lock()
        self._indexes: dict[tuple[str, ...], Index] = {}  # by their documents, last used last
        self._speeds: dict[str, Speed] = {}

    def plan(self, backend: Backend, task: Task, work: Work) -> Plan:
        if not any(document.text.strip() for document in task.documents):
            raise PlimsollError("There is no text to read.")
        desk, notices = self._desk(backend, task, work), list[str]()
        plan = make_plan(desk, lambda: self._search(task, work, notices), lambda: self._measure(desk))
        would_fit = plan.one_pass_context and plan.one_pass_context <= backend.longest_context()
        longer_context = plan.one_pass_context if would_fit else None
        return replace(plan, longer_context=longer_context, notices=(*plan.notices, *notices))

    def run(
        self,
        backend: Backend,
        plan: Plan,
        work: Work,
        on_event: Callable[[AnalysisEvent], None] = lambda event: None,
    ) -> Answer:
        """`on_event` may be called from other threads. Stopped during the answer, it returns what it has."""
        desk = self._desk(backend, plan.task, work, plan.n_ctx)
        answer = Analysis(desk, plan, self._speeds.get(_speed_key(desk), _USUAL_SPEED), on_event).run()
        problem = self._kept.problem if plan.task.keep else None
        return replace(answer, notices=(*answer.notices, problem)) if problem else answer

    def recall(self, task: Task, setup: object) -> Answer | None:
        """What `remember` was given. `setup` tells the model and its options, in JSON's types."""
        try:
            return Answer.from_json(self._kept.get(_job_key(task, setup)) or "") if task.keep else None
        except ValueError:
            return None

    def remember(self, task: Task, setup: object, answer: Answer) -> None:
        if task.keep and answer.finish_reason != "cancelled" and not self._kept.problem:
            self._kept.put(_job_key(task, setup), answer.to_json(), list(map(fingerprint, task.documents)))

    def forget(self, document: Document) -> None:
        """Deletes all notes and answers that were written about it."""
        self._kept.forget(document)
        self._kept_in_memory.forget(document)
        gone = fingerprint(document)
        with self._lock:
            self._indexes = {key: index for key, index in self._indexes.items() if gone not in key}

    def close(self) -> None:
        self._kept.close()
        self._kept_in_memory.close()

    def _desk(self, backend: Backend, task: Task, work: Work, n_ctx: int | None = None) -> Desk:
        """With the `n_ctx` of a plan, since another chat may have made the context grow meanwhile."""
        kept = self._kept if task.keep else self._kept_in_memory
        asker = Asker(backend, self._renderer, kept, task, work)
        return Desk(task, asker, n_ctx or asker.model.n_ctx)

    def _search(self, task: Task, work: Work, notices: list[str]) -> list[Stretch]:
        key = tuple(map(fingerprint, task.documents))
        index = self._indexes.get(key) or Index(task.documents, work)
        with self._lock:
            others = [item for item in self._indexes.items() if item[0] != key]
            self._indexes = dict([*others, (key, index)][-_INDEXES_HELD:])
        try:
            return index.search(task.request, task.asked_before, self._embeddings, work)
        except PlimsollError as error:
            work.check()
            notices.append(f"The passages were found by their words alone. {error}")
            return index.search(task.request, task.asked_before, None, work)

    def _measure(self, desk: Desk) -> Speed:
        """Once for each model, on a short prompt that begins with a number so that no cache holds it."""
        key = _speed_key(desk)
        if key not in self._speeds:
            desk.asker.work.report("Timing the model")
            usage = desk.asker.time(f"{secrets.randbelow(1000)}{' and so on' * min(desk.n_ctx // 16, 21)}", 6)
            if usage.prompt_speed and usage.reply_speed:
                self._speeds[key] = Speed(usage.prompt_speed, usage.reply_speed)
        return self._speeds.get(key, _USUAL_SPEED)


def _job_key(task: Task, setup: object) -> str:
    documents = [(document.name, fingerprint(document), document.page_starts) for document in task.documents]
    return key_of(__version__, setup, documents, task.request, task.sampling.model_dump(mode="json"))


def _speed_key(desk: Desk) -> str:
    model = desk.asker.model
    return key_of(str(model.facts.path), model.loader, model.options.model_dump(mode="json"))
