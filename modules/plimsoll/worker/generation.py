"""One request inside the worker: its limits, its timing and its events."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from plimsoll.core.errors import ContextOverflow, PlimsollError
from plimsoll.core.events import Done, Event, Failed, FinishReason, Progress, Text, Usage
from plimsoll.loaders.heavy import END_OF_SOURCE, Logits, Model
from plimsoll.worker.decoding import Decoder, make_decoder
from plimsoll.worker.prefix_cache import Slot
from plimsoll.worker.protocol import Generate


class Generation:
    def __init__(self, request: Generate, model: Model, emit: Callable[[Event], None]) -> None:
        report = model.report
        self._n_ctx = report.options.n_ctx or 0
        self._request = request = _checked(request, model)
        self._emit = emit
        opening = (
            [*request.prompt, END_OF_SOURCE, *report.decoder_start]
            if report.decoder_start
            else request.prompt
        )
        self._opening_length = len(opening)
        if self._opening_length >= self._n_ctx:
            raise ContextOverflow(self._opening_length, self._n_ctx)
        positions_used = len(report.decoder_start or request.prompt)
        self._positions_left = report.max_positions - positions_used if report.max_positions else None
        self.decoder: Decoder = make_decoder(request, opening, model)
        self.id = request.id
        self.slots: list[Slot] = []  # one for each lane, while it runs
        self.ended = False
        self._rounds = 0
        self._has_text = False
        self._cached_tokens = 0
        self._read_tokens = 0
        self._started: float | None = None
        self._first_token: float | None = None

    @property
    def footprint(self) -> int:
        """The tokens of the context that it holds once its next round has run. Lanes share the prompt."""
        return self._opening_length + self._rounds * self.decoder.width

    def report_reading(self) -> None:
        """Call it when the first lane gets a slot, and after each chunk of it."""
        if self._rounds:
            return  # it was set aside, and is catching up
        self._read_tokens = min(len(self.slots[0].tokens), len(self._request.prompt))
        if self._started is None:
            self._started, self._cached_tokens = time.perf_counter(), self._read_tokens
        self._emit(Progress(self._read_tokens, len(self._request.prompt)))

    def advance(self, logits: Sequence[Logits]) -> Sequence[int]:
        """One round. Returns each new lane's parent."""
        self._rounds += 1
        limit: FinishReason | None = None
        if self._rounds == self._request.sampling.max_new_tokens:
            limit = "length"
        elif self._rounds == self._positions_left or self.footprint + self.decoder.width > self._n_ctx:
            limit = "context_full"
        advance = self.decoder.advance(logits, limit)
        self._first_token = self._first_token or time.perf_counter()
        self._say(advance.text)
        if advance.finish:
            self.finish(advance.finish)
        return advance.parents

    def finish(self, reason: FinishReason) -> None:
        self._say(self.decoder.finish())
        self.ended = True
        reply = tuple(self.decoder.reply)
        self._emit(
            Done(
                reason, self._usage(), self._request.seed, reply, self._explain(reason), self.decoder.notices
            )
        )

    def fail(self, message: str) -> None:
        self._say(self.decoder.finish())
        self.ended = True
        self._emit(Failed(message))

    def _say(self, text: str) -> None:
        if text:
            self._has_text = self._has_text or not text.isspace()
            self._emit(Text(text))

    def _usage(self) -> Usage:
        now = time.perf_counter()
        first_token = self._first_token or now
        return Usage(
            # Stopped while reading, it counts what it read, so that the speed is true.
            prompt_tokens=len(self._request.prompt) if self._rounds else self._read_tokens,
            cached_tokens=self._cached_tokens,
            reply_tokens=len(self.decoder.reply),
            prompt_seconds=first_token - (self._started or first_token),
            reply_seconds=now - first_token,
            reply_steps=max(0, self._rounds - 1),
        )

    def _explain(self, reason: FinishReason) -> str:
        if reason == "length":
            return f"The reply reached its limit of {self._rounds:,} tokens (max_new_tokens)."
        if reason == "context_full" and self._rounds == self._positions_left:
            return "The text has reached the greatest length that this model can handle."
        if reason == "context_full":
            return (
                f"The context of {self._n_ctx:,} tokens is full. Load the model with a larger one to go on."
            )
        if self._has_text:
            return ""
        if reason == "cancelled":
            return "Stopped before the model wrote anything."
        if reason == "stop_string":
            return f"The reply is empty because it began with the stop string {self.decoder.stop_string!r}."
        if self.decoder.reply:
            return "The model wrote only white space or control tokens. Try again, or reword the prompt."
        return (
            "The model ended the text at once: to it, the prompt looks complete. "
            "Reword the prompt, or forbid the end token (ban_eos_token)."
        )


def _checked(request: Generate, model: Model) -> Generate:
    if not request.prompt:
        start = model.tokenizer.bos_id
        if start is None and (start := min(model.tokenizer.end_ids, default=None)) is None:
            raise PlimsollError("This model cannot start from an empty prompt. Type some text.")
        request = replace(request, prompt=(start,))
    if (most := model.report.max_positions) and len(request.prompt) >= most + bool(
        model.report.decoder_start
    ):
        raise PlimsollError(
            f"The prompt has {len(request.prompt):,} tokens; this model takes only {most:,}. Shorten it."
        )
    if stray := [token for token in request.prompt if not 0 <= token < model.vocabulary_size]:
        raise PlimsollError(
            f"The prompt has the token {stray[0]}, but the model knows only {model.vocabulary_size:,} tokens. "
            "Check that the tokenizer belongs to this model."
        )
    return request
