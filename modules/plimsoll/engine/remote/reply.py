"""One request to a server, from sending it to the events of its job."""

import json
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done, Event, FinishReason, Queued, Text, TokenLogprob, Usage
from plimsoll.core.reply_form import ReplyForm
from plimsoll.engine.remote.dialects.logprobs import NO_ID
from plimsoll.engine.remote.dialects.openai import Dialect
from plimsoll.engine.remote.dialects.shapes import Asked, Chunk, Json
from plimsoll.engine.remote.doubts import doubts_about
from plimsoll.engine.remote.faults import Refusal
from plimsoll.engine.remote.patience import Patience
from plimsoll.engine.remote.transcript import END_THINK, THINK, Conversation
from plimsoll.engine.remote.unhonoured import left_out, unhonoured
from plimsoll.worker.text_stream import TextStream

_LAST_MESSAGE = "[DONE]"
_ENDINGS = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete")
_LENGTHS = ("length", "max_tokens", "model_length")
_BREAKS = ("content_filter", "error", "abort", "cancelled", "tool_calls", "function_call")
# Fields that a reply can do without, where a model refuses them by name, as OpenAI's reasoning models do.
_DISPENSABLE = (*Dialect.options, "seed", "stream_options", "reasoning_effort", "max_tokens")


class Reply:
    """`refused_fields` is shared by a model's replies, and grows."""

    def __init__(
        self,
        dialect: Dialect,
        asked: Asked,
        form: ReplyForm,
        refused_fields: set[str],
        emit: Callable[[Event], None],
    ) -> None:
        self._dialect = dialect
        self._host = dialect.link.address.host
        self._asked = asked
        self._refused_fields = refused_fields
        self._emit = emit
        # Stop strings are watched here, so that any number works and it is known which one came.
        self._stream = TextStream(asked.sampling.stop, (lambda text: False) if asked.grammar else None)
        talk = asked.prompt if isinstance(asked.prompt, Conversation) else None
        self._in_reasoning = bool(form.reasoning and form.reasoning.is_open)
        self._may_reason = bool(form.reasoning) or not (
            asked.grammar or (talk and (talk.begun or talk.as_the_user))
        )
        self._reasoned = False
        self._notices: list[str] = []
        self._answer: list[str] = []
        self._wrote = False
        self._logprobs: list[TokenLogprob] = []
        self._told = Chunk()  # the figures and the finish reason so far
        self._chunks = 0
        self._has_ended = False
        self._sent_at = time.perf_counter()
        self._first_at: float | None = None

    @property
    def has_begun(self) -> bool:
        return self._first_at is not None

    async def write(self) -> None:
        """Once a token has come, a second try would repeat it or go on from another."""
        patience = Patience()
        while True:
            url, body = self._dialect.request(self._asked)
            body = self._without_refused(body)
            try:
                return await self._follow(url, body)
            except Refusal as refusal:
                if self.has_begun:
                    raise
                if refusal.is_passing:
                    self._emit(Queued())
                    await patience.wait_after(refusal)
                elif refusal.blames_request and self._is_dispensable(refusal, body):
                    self._refused_fields.add(str(refusal.parameter))
                else:
                    raise

    def flush(self) -> None:
        if held := self._stream.finish():
            self._send(Text(held))

    def done(self, cancelled: bool) -> Done:
        reason = "cancelled" if cancelled else self._reason()
        ids = tuple(each.token for each in self._logprobs)
        return Done(
            reason,
            self._usage(),
            self._asked.seed,
            () if NO_ID in ids else ids,
            self._explain(reason),
            tuple(dict.fromkeys([*self._notices, *self._closing_notices(reason)])),
            tuple(self._logprobs),
            self._stream.stopped_by,
        )

    def _is_dispensable(self, refusal: Refusal, body: Json) -> bool:
        if refusal.parameter == "max_tokens" and "max_completion_tokens" not in refusal.said:
            return False
        return refusal.parameter in _DISPENSABLE and refusal.parameter in body

    def _without_refused(self, body: Json) -> Json:
        if "max_tokens" in self._refused_fields and "max_tokens" in body:
            body = body | {"max_completion_tokens": body["max_tokens"]}
        return {name: value for name, value in body.items() if name not in self._refused_fields}

    async def _follow(self, url: str, body: Json) -> None:
        self._sent_at = time.perf_counter()
        async with aclosing(self._dialect.link.stream(url, body)) as messages:
            async for message in messages:
                if message == _LAST_MESSAGE:
                    self._has_ended = True
                elif isinstance(message, dict):
                    self._take(self._dialect.read(message))
                else:
                    raise PlimsollError(
                        f"{self._host} sent something that is not a part of a reply. Try again."
                    )
                if self._has_ended or self._stream.stopped_by:
                    break
        if self._stream.stopped_by:
            return
        if (finish := self._told.finish.lower()) in _BREAKS:
            raise PlimsollError(f"{self._host} ended the reply early, for the reason {finish}.")
        if not (finish or self._has_ended):
            what = "broke off before the reply had ended" if self.has_begun else "answered without a reply"
            raise PlimsollError(f"{self._host} {what}. Try again, or look at its log.")

    def _take(self, chunk: Chunk) -> None:
        figures = ("finish", "prompt_tokens", "cached_tokens", "reply_tokens")
        self._told = replace(
            self._told, **{name: value for name in figures if (value := getattr(chunk, name))}
        )
        self._notices += chunk.notices
        if chunk.progress and not self.has_begun:
            self._emit(chunk.progress)
        if not (chunk.text or chunk.reasoning or chunk.logprobs):
            return
        self._first_at = self._first_at or time.perf_counter()
        self._chunks += 1
        self._logprobs += chunk.logprobs
        text = self._marked(chunk.reasoning)
        if chunk.text:
            text += f"\n{END_THINK}\n\n" if self._in_reasoning else ""
            self._in_reasoning = False
            self._answer.append(chunk.text)
            text += self._stream.push(chunk.text.encode())
        if text or chunk.logprobs:
            self._send(Text(text, chunk.logprobs))

    def _marked(self, reasoning: str) -> str:
        """In the tags by which a local model's is read."""
        if not reasoning:
            return ""
        self._reasoned = True
        if not self._may_reason or "".join(self._answer).strip():
            self._notices.append(
                "The model wrote reasoning that has no place in this reply, so it is not shown."
            )
            return ""
        opening, self._in_reasoning = "" if self._in_reasoning else f"{THINK}\n", True
        return opening + reasoning

    def _send(self, text: Text) -> None:
        self._wrote |= bool(text.text.strip())
        self._emit(text)

    def _usage(self) -> Usage:
        now, told = time.perf_counter(), self._told
        first = self._first_at or now
        tokens = told.reply_tokens or self._chunks
        prompt_tokens = told.prompt_tokens or self._asked.prompt_tokens
        return Usage(
            prompt_tokens,
            min(told.cached_tokens, prompt_tokens),
            tokens,
            # No speed is shown for an estimated count, or for a reply that came in one piece.
            prompt_seconds=first - self._sent_at if told.prompt_tokens else 0,
            reply_seconds=now - first,
            reply_steps=tokens - 1 if self._chunks > 1 else 0,
        )

    def _reason(self) -> FinishReason:
        if self._stream.stopped_by:
            return "stop_string"
        if self._told.finish.lower() not in _LENGTHS:
            return "end"
        limit, told = self._asked.sampling.max_new_tokens, self._told
        is_short = 0 < told.reply_tokens < (limit or self._asked.n_ctx)
        is_full = (
            told.prompt_tokens or self._asked.prompt_tokens
        ) + told.reply_tokens >= 0.9 * self._asked.n_ctx
        return "context_full" if is_short and is_full else "length"

    def _explain(self, reason: FinishReason) -> str:
        limit = self._asked.sampling.max_new_tokens
        if reason == "context_full":
            return f"The context of {self._asked.n_ctx:,} tokens is full. Give the server a larger one."
        if reason == "length" and limit and not 0 < self._told.reply_tokens < limit:
            return f"The reply reached its limit of {limit:,} tokens (max_new_tokens)."
        if reason == "length":
            return f"{self._host} ended the reply at a length limit of its own."
        if self._wrote:
            return ""
        if reason == "cancelled":
            return "Stopped before the model wrote anything."
        if reason == "stop_string":
            return f"The reply is empty because it began with the stop string {self._stream.stopped_by!r}."
        return f"{self._host} sent an empty reply. Try again, or reword the prompt."

    def _closing_notices(self, reason: FinishReason) -> list[str]:
        asked, dialect = self._asked, self._dialect
        refused = sorted(self._refused_fields - {"max_tokens", "stream_options"})
        notices = doubts_about(asked, dialect, self._told.prompt_tokens, self._reasoned)
        if names := list(dict.fromkeys(unhonoured(asked.sampling, dialect.options) + refused)):
            notices.append(left_out(self._host, names))
        if (stop := self._stream.passed_over) is not None:
            notices.append(f"The stop string {stop!r} was passed over, as it would cut the structure short.")
        if asked.sampling.logprobs is not None and self._answer and not self._logprobs:
            notices.append(f"{self._host} gave no log-probabilities.")
        if reason == "end" and (finish := self._told.finish).lower() not in _ENDINGS:
            given = f"the reason “{dialect.link.quotable(finish)}”" if finish else "no reason"
            notices.append(f"{self._host} gave {given} for the reply's end, so it may be cut short.")
        if reason == "end" and asked.grammar and asked.grammar.kind == "json_schema" and not self._is_json():
            notices.append(f"{self._host} did not hold the reply to the schema: it is not JSON.")
        return notices

    def _is_json(self) -> bool:
        try:
            json.loads("".join(self._answer).rpartition(END_THINK)[2])
        except (ValueError, RecursionError):
            return False
        return True
