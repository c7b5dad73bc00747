"""A request's replies while they are written, in no protocol's terms."""

import queue
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from plimsoll.api.call import Call
from plimsoll.api.errors import ApiError
from plimsoll.api.wire import new_id
from plimsoll.core.events import Done, Event, Failed, Text, TokenLogprob
from plimsoll.core.prompt import Prompt
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Job
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.pieces import Answer, CallArguments, CallStart, Piece, ReplyParser, Thought

_FIRST_EVENT_SECONDS = 2.0


@dataclass(eq=False)
class Block:
    """A stretch of one kind. A call's text is its arguments."""

    kind: Literal["thought", "answer", "call"]
    name: str = ""
    call_index: int = 0
    id: str = field(default_factory=lambda: new_id(""))
    parts: list[str] = field(default_factory=list)
    logprobs: list[TokenLogprob] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.parts)


@dataclass(eq=False)
class Reply:
    index: int
    job: Job
    parser: ReplyParser
    prompt_tokens: int
    first_of_its_prompt: bool  # a prompt is counted once, however many replies it gets
    blocks: list[Block] = field(default_factory=list)
    logprobs: list[TokenLogprob] = field(default_factory=list)
    done: Done | None = None

    def text(self, kind: str) -> str:
        return "".join(block.text for block in self.blocks if block.kind == kind)

    @property
    def calls(self) -> list[Block]:
        return [block for block in self.blocks if block.kind == "call"]

    @property
    def cut_short(self) -> bool:
        return self.done is not None and self.done.reason in ("length", "context_full", "cancelled")


@dataclass(frozen=True)
class Added:
    reply: Reply
    block: Block | None  # None when only log-probabilities came
    text: str
    opens_block: bool = False
    logprobs: Sequence[TokenLogprob] = ()


@dataclass(frozen=True)
class Ended:
    reply: Reply


@dataclass(frozen=True)
class Totals:
    prompt: int
    cached: int
    reply: int


class Run:
    """Made once the engine has accepted every job, so that a refusal can still be an HTTP status."""

    def __init__(
        self,
        call: Call,
        backend: Backend,
        sampling: SamplingOptions,
        replies: Sequence[Reply],
        tokens_per_second: float,
    ) -> None:
        self.model = call.visit.model
        self.sampling = sampling
        self._backend = backend
        self.replies = replies
        self.created = int(time.time())
        self._call = call
        self._pause = min(1 / tokens_per_second, threading.TIMEOUT_MAX) if tokens_per_second else 0.0
        self._events: queue.SimpleQueue[tuple[Reply, Event]] = queue.SimpleQueue()
        for reply in replies:
            threading.Thread(target=self._relay, args=[reply], daemon=True).start()
        self._early = self._first_events()

    @property
    def notices(self) -> tuple[str, ...]:
        return self._call.visit.notices

    @property
    def totals(self) -> Totals:
        counted = [reply for reply in self.replies if reply.first_of_its_prompt]
        return Totals(
            sum(reply.prompt_tokens for reply in counted),
            sum(reply.done.usage.cached_tokens for reply in counted if reply.done),
            sum(reply.done.usage.reply_tokens for reply in self.replies if reply.done),
        )

    def thought_tokens(self) -> int:
        """Counted from the text, so it may be off by a token or two."""
        thought = "".join(reply.text("thought") for reply in self.replies)
        counted = self._backend.encode(Prompt(thought, add_special_tokens=False)) if thought else ()
        return min(len(counted), self.totals.reply)

    def to_its_end(self) -> "Run":
        for _ in self:
            pass
        return self

    def __iter__(self) -> Iterator[Added | Ended]:
        while not all(reply.done for reply in self.replies):
            reply, event = self._early.pop(0) if self._early else self._events.get()
            match event:
                case Text(text, logprobs):
                    yield from _added(reply, reply.parser.feed(text), logprobs)
                    if self._pause:
                        reply.job.cancelled.wait(self._pause)
                case Done():
                    yield from _added(reply, reply.parser.finish(), ())
                    self._note(reply, event)
                    yield Ended(reply)
                case Failed():
                    raise _problem(event)

    def _note(self, reply: Reply, done: Done) -> None:
        reply.done = done
        if self._backend.status().remote_warning:  # whose prompt was only estimated
            reply.prompt_tokens = done.usage.prompt_tokens or reply.prompt_tokens
        self._call.forget(reply.job)
        self._call.visit.usages.append(done.usage)
        # A client can tell from the finish reason that its own limit was reached.
        explained = [done.explanation] if done.explanation and done.reason != "length" else []
        self._call.notice(*done.notices, *explained)

    def _relay(self, reply: Reply) -> None:
        for event in reply.job:
            self._events.put((reply, event))

    def _first_events(self) -> list[tuple[Reply, Event]]:
        early: list[tuple[Reply, Event]] = []
        unheard, deadline = set(self.replies), time.monotonic() + _FIRST_EVENT_SECONDS
        while unheard:
            try:
                reply, event = self._events.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                break
            if isinstance(event, Failed):
                raise _problem(event)
            early.append((reply, event))
            unheard.discard(reply)
        return early


def _problem(failure: Failed) -> ApiError:
    code = "context_length_exceeded" if failure.overflow else None
    return ApiError(failure.message, 400 if failure.refused else 500, code)


def _added(reply: Reply, pieces: Sequence[Piece], logprobs: Sequence[TokenLogprob]) -> Iterator[Added]:
    reply.logprobs += logprobs
    for piece in pieces:
        last = reply.blocks[-1] if reply.blocks else None
        match piece:
            case CallStart(index, name):
                block, text = Block("call", name, index), ""
            case CallArguments(index, text):
                block = reply.calls[index]
            case Thought(text):
                block = last if last and last.kind == "thought" else Block("thought")
            case Answer(text):
                block = last if last and last.kind == "answer" else Block("answer")
        if not text and not isinstance(piece, CallStart):
            continue
        if is_new := block not in reply.blocks:
            reply.blocks.append(block)
        block.parts.append(text)
        block.logprobs += logprobs
        yield Added(reply, block, text, is_new, logprobs)
        logprobs = ()
    if logprobs:
        yield Added(reply, None, "", logprobs=logprobs)
