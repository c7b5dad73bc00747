"""One prompt to the model and its reply, which is kept."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import pydantic

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.events import Done, Failed, FinishReason, Progress, Text, Usage
from plimsoll.core.prompt import Prompt, Span
from plimsoll.core.work import Work
from plimsoll.documents.draft import Draft, Listener
from plimsoll.documents.kept import Kept, fingerprint, key_of, model_key
from plimsoll.documents.results import Thinking, Writing
from plimsoll.documents.task import Task
from plimsoll.documents.wording import Messages
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Job, Request
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.exchange import Exchange, prepare_exchange
from plimsoll.prompts.renderer import Renderer


@dataclass(frozen=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    ending: FinishReason | Literal["loop"] = "end"
    usage: Usage = field(default_factory=Usage)
    seed: int | None = None
    notices: tuple[str, ...] = ()
    kept: bool = False

    @property
    def cut_off(self) -> bool:
        return self.ending in ("length", "context_full")


class Asker:
    """Serves one task. Any thread may call."""

    def __init__(self, backend: Backend, renderer: Renderer, kept: Kept, task: Task, work: Work) -> None:
        self.model = backend.wait_until_ready(work.cancel)
        self.work = work
        self._backend = backend
        self._renderer = renderer
        self._kept = kept
        self._task = task
        self._documents = [fingerprint(document) for document in task.documents]
        self._identity = (model_key(self.model.facts), self.model.loader, self._documents)
        self._abandoned = threading.Event()
        self._stored = pydantic.TypeAdapter(Reply)

    def count(self, messages: Messages, is_answer: bool = False) -> int:
        self.work.check()
        return len(self._backend.encode(self._exchange(messages, is_answer).chat.prompt))

    def count_text(self, text: str) -> int:
        self.work.check()
        return len(self._backend.encode(Prompt(text, (Span(0, len(text)),), add_special_tokens=False)))

    def has_notes(self, messages: Messages, limit: int) -> bool:
        return self._kept.get(self._key(messages, _for_notes(limit), False)) is not None

    def notes(self, messages: Messages, limit: int, listener: Listener) -> Reply:
        key = self._key(messages, _for_notes(limit), False)
        return self._recall(key) or self.keep_notes(
            messages, limit, self.try_notes(messages, limit, listener)
        )

    def try_notes(self, messages: Messages, limit: int, listener: Listener) -> Reply:
        reply = self._run(messages, _for_notes(limit), listener, False)
        if reply.ending == "cancelled":
            raise Cancelled("Stopped.")
        return reply

    def keep_notes(self, messages: Messages, limit: int, reply: Reply) -> Reply:
        return self._keep(self._key(messages, _for_notes(limit), False), reply)

    def answer(self, messages: Messages, listener: Listener) -> Reply:
        """If it is stopped, it returns what has been written."""
        key = self._key(messages, self._task.sampling, True)
        if not self._task.fresh_answer and (reply := self._recall(key)):
            if reply.reasoning:
                listener(Thinking(reply.reasoning))
            listener(Writing(reply.text))
            return reply
        return self._keep(key, self._run(messages, self._task.sampling, listener, True))

    def time(self, text: str, reply_tokens: int) -> Usage:
        """Of a raw prompt, whose reply is thrown away."""
        sampling = _for_notes(reply_tokens).updated({"ban_eos_token": True})
        job = self._backend.submit(Request(Prompt(text, (Span(0, len(text)),)), sampling))
        with self._stoppable(job):
            *_, last = job
        self.work.check()
        return last.usage if isinstance(last, Done) else Usage()

    def abandon(self) -> None:
        """Ends whatever other threads are asking."""
        self._abandoned.set()

    def _key(self, messages: Messages, sampling: SamplingOptions, is_answer: bool) -> str:
        setting = (self._task.thinking, self.model.n_ctx) if is_answer else None
        return key_of(self._identity, messages, sampling.model_dump(mode="json"), setting)

    def _recall(self, key: str) -> Reply | None:
        try:
            return replace(self._stored.validate_json(self._kept.get(key) or ""), kept=True)
        except pydantic.ValidationError:
            return None

    def _keep(self, key: str, reply: Reply) -> Reply:
        if reply.ending != "cancelled":
            self._kept.put(key, self._stored.dump_json(reply).decode(), self._documents)
        return reply

    def _exchange(self, messages: Messages, is_answer: bool) -> Exchange:
        """Reasoning would take the room of the notes, so it is only for the answer."""
        thinking = self._task.thinking if is_answer else False
        return prepare_exchange(
            self._renderer,
            self.model.tokenizer,
            messages,
            thinking=thinking,
            continue_last=_is_begun(messages),
        )

    def _run(
        self, messages: Messages, sampling: SamplingOptions, listener: Listener, is_answer: bool
    ) -> Reply:
        self.work.check()
        exchange = self._exchange(messages, is_answer)
        sampling = sampling.model_copy(update={"stop": (*sampling.stop, *exchange.chat.stop)})
        job = self._backend.submit(Request(exchange.chat.prompt, sampling, exchange.form))
        may_repeat = sampling.ban_eos_token or (is_answer and self._task.has_fixed_form)
        draft = Draft(exchange.new_parser(), listener, not may_repeat, lists_quotes=_is_begun(messages))
        with self._stoppable(job):
            for event in job:
                if isinstance(event, Failed):
                    raise PlimsollError(event.message)
                if isinstance(event, Progress):
                    listener(event)
                elif isinstance(event, Text):
                    draft.add(event.text)
                    if draft.ending:
                        job.cancel()
        assert isinstance(event, Done)
        draft.finish()
        explanation = [event.explanation] if is_answer and event.explanation and not draft.ending else []
        return Reply(
            draft.text.strip(),
            draft.reasoning.strip(),
            draft.ending or event.reason,
            event.usage,
            event.seed,
            (*exchange.chat.notes, *event.notices, *explanation),
        )

    @contextlib.contextmanager
    def _stoppable(self, job: Job) -> Iterator[None]:
        over = threading.Event()

        def watch() -> None:
            while not over.wait(0.05):
                if self.work.cancel.is_set() or self._abandoned.is_set():
                    job.cancel()
                    return

        threading.Thread(target=watch, name="stop", daemon=True).start()
        try:
            yield
        finally:
            over.set()


def _for_notes(limit: int) -> SamplingOptions:
    return SamplingOptions(temperature=0, max_new_tokens=limit)


def _is_begun(messages: Messages) -> bool:
    return bool(messages[-1]["role"] == "assistant")
