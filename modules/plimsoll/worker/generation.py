"""One request inside the worker: its limits, its timing and its events."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from plimsoll.core.errors import ContextOverflow, PlimsollError
from plimsoll.core.events import Done, Failed, FinishReason, Progress, Usage, WorkerEvent
from plimsoll.loaders.heavy import END_OF_SOURCE, Logits, Model
from plimsoll.loaders.sight import is_cell
from plimsoll.worker.beams import Beams
from plimsoll.worker.constraints.constraint import Constraints
from plimsoll.worker.decoding import Decoder, SingleLane
from plimsoll.worker.drafting.guesser import Drafting, Guesser
from plimsoll.worker.pictures import Pictures
from plimsoll.worker.prefix_cache import Slot
from plimsoll.worker.processors import ProcessorImports, Processors
from plimsoll.worker.protocol import Generate
from plimsoll.worker.reply import Reply
from plimsoll.worker.sampling.sampler import Sampler, left_out
from plimsoll.worker.spelling import spelling
from plimsoll.worker.survey import Surveyor
from plimsoll.worker.text_stream import TextStream


class Generation:
    def __init__(
        self,
        request: Generate,
        model: Model,
        constraints: Constraints,
        emit: Callable[[WorkerEvent], None],
        drafting: Drafting | None = None,
        imports: ProcessorImports | None = None,
        room_for_copies: int | None = None,
    ) -> None:
        report = model.report
        self._n_ctx = report.options.n_ctx or 0
        self._request = request = _checked(request, model)
        self._emit = emit
        self.pictures = Pictures(model, request.prompt, request.pictures)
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
        options = request.sampling
        grammar = request.form.grammar or options.structure
        constraint = constraints.start(grammar, request.form) if grammar else None
        shows_all = request.survey or not options.skip_special_tokens
        spell = spelling(model.tokenizer, None if shows_all else request.form.shown_markers)
        self._stream = TextStream(options.stop, constraint.may_end_after if constraint else None)
        self._reply = Reply(spell, self._stream, stands_alone=bool(report.decoder_start) and not grammar)
        self._notices = left_out(options, model.vocabulary_size)
        self._notices += constraint.matcher.notices if constraint else ()
        self._has_grammar = bool(grammar)
        sampler = Sampler.start(options, request.seed, _words(opening, request), model, constraint)
        imports = imports or ProcessorImports(model)
        self._processors = Processors(request.processors, imports, _words(request.prompt, request), emit)
        self._room_for_copies = room_for_copies
        most_lanes = min(report.options.n_seq, report.options.n_batch, self._lanes_in_memory(rounds=1))
        kind = Beams if min(options.num_beams, most_lanes) > 1 else SingleLane
        self.decoder: Decoder = (
            Surveyor(request.survey, opening, spell, self._processors, sampler, self._reply)
            if request.survey
            else kind(options, opening, model.tokenizer, self._processors, sampler, self._reply)
        )
        self.decoder.narrow(most_lanes)
        self._load_options = report.options
        drafts = isinstance(self.decoder, SingleLane)
        if drafting and self.pictures:  # a draft model cannot see
            drafting = Drafting(drafting.costs)
        self._guesser = Guesser(drafting, model.vocabulary_size) if drafting and drafts else None
        self._is_simple = drafts and report.checks_drafts
        self._guessed = self._guessed_right = 0
        self.id = request.id
        self.owner = request.owner
        self.slots: list[Slot] = []  # one for each lane, while it runs
        self.ended = False
        self._rounds = 0
        self._cached_tokens = 0
        self._read_tokens = 0
        self._started: float | None = None
        self._first_token: float | None = None

    @property
    def footprint(self) -> int:
        """The tokens of the context that it holds once its next round has run. Lanes share the prompt."""
        return self._opening_length + self._rounds * self.decoder.width

    @property
    def copies(self) -> int:
        """The tokens that it holds beyond `footprint` where lanes cannot share the prompt."""
        return self._opening_length * (self.decoder.width - 1)

    @property
    def has_begun(self) -> bool:
        return bool(self._rounds)

    @property
    def keeps_first_logits(self) -> bool:
        """Its next logits are those after its prompt, on one lane of a cache that can come back there."""
        return self._is_simple and not self._rounds

    def report_reading(self) -> None:
        """Call it when the first lane gets a slot, and after each chunk of it."""
        if self._rounds:
            return  # it was set aside, and is catching up
        self._read_tokens = min(len(self.slots[0].tokens), len(self._request.prompt))
        if self._started is None:
            # Clients expect the last token to count as read.
            self._cached_tokens = min(self._read_tokens, self._opening_length - 1)
            self._started = time.perf_counter()
        self._emit(Progress(self._read_tokens, len(self._request.prompt)))

    def guesses(self, most: int) -> Sequence[int]:
        """Tokens that may well come next. None at first, where they would delay the first token."""
        for last_round in (self._request.sampling.max_new_tokens, self._positions_left):
            most = min(most, last_round - self._rounds - 1) if last_round else most
        if most <= 0:
            return ()
        if survey := self._request.survey:
            return survey.along[self._rounds : -1][:most]
        return self._guesser.guesses(self.decoder.lanes[0], most) if self._guesser and self._rounds else ()

    def expect(self, logits: Sequence[Logits]) -> None:
        """Call it on all of a step's generations before any advances, so that a device is asked once."""
        if isinstance(self.decoder, SingleLane):
            self.decoder.expect(logits[0])

    def check(self, guesses: Sequence[int], logits: Sequence[Logits]) -> int:
        """Takes rounds for as long as they choose what was guessed, and says how many guesses were right.

        Each token is drawn just as without a guess, so guesses cannot change how likely any text is.
        """
        right = 0
        self._guessed += len(guesses)
        self.advance(logits[:1])
        while right < len(guesses) and not self.ended and self.decoder.lanes[0][-1] == guesses[right]:
            right += 1
            self._guessed_right += 1
            self.advance(logits[right : right + 1])
        return right

    def advance(self, logits: Sequence[Logits]) -> Sequence[int]:
        """One round. Returns each new lane's parent."""
        self._rounds += 1
        lanes_that_fit = (self._n_ctx - self._opening_length) // (self._rounds + 1)
        limit: FinishReason | None = None
        if self._rounds == self._request.sampling.max_new_tokens:
            limit = "length"
        elif self._rounds == self._positions_left or not lanes_that_fit:
            limit = "context_full"
        else:
            # Fewer beams are better than a reply cut short.
            self.decoder.narrow(min(lanes_that_fit, self._lanes_in_memory(self._rounds + 1)))
        advance = self.decoder.advance(logits, limit)
        self._first_token = self._first_token or time.perf_counter()
        self._send_news()
        if advance.finish:
            self.finish(advance.finish)
        return advance.parents

    def finish(self, reason: FinishReason) -> None:
        self._end()
        self._emit(
            Done(
                reason,
                self._usage(),
                self._request.seed,
                tuple(self._reply.tokens),
                self._explain(reason),
                self._notices + self._processors.notices + self._beam_notice() + self._stop_notice(),
                tuple(self._reply.logprobs),
                self._reply.stop_string,
            )
        )

    def fail(self, message: str) -> None:
        self._end()
        self._emit(Failed(message))

    def _lanes_in_memory(self, rounds: int) -> int:
        if self._room_for_copies is None:
            return self._n_ctx
        return (self._n_ctx + self._room_for_copies) // (self._opening_length + rounds)

    def _end(self) -> None:
        self.decoder.settle()
        self._send_news(last=True)
        self.ended = True

    def _send_news(self, last: bool = False) -> None:
        if news := self._reply.news(last):
            self._emit(news)

    def _beam_notice(self) -> tuple[str, ...]:
        asked, kept, loaded = self._request.sampling.num_beams, self.decoder.width, self._load_options
        if kept == asked:
            return ()
        if self._lanes_in_memory(self._rounds + 1) <= kept < min(loaded.n_seq, loaded.n_batch):
            return (
                f"num_beams was cut from {asked} to {kept}, as each beam holds its own copy of the prompt "
                "here, and memory has room for no more. Shorten the prompt, or use a GGUF file of the model.",
            )
        if kept < min(loaded.n_seq, loaded.n_batch):
            cause, remedy = f"beams share the context of {self._n_ctx:,} tokens", "a larger --n-ctx"
        elif kept == loaded.n_seq:
            cause, remedy = "each needs one of the model's sequences", f"--n-seq {asked}"
        else:
            cause, remedy = "each needs a place in the model's batch", f"--n-batch {asked}"
        return (f"num_beams was cut from {asked} to {kept}, as {cause}. Load the model with {remedy}.",)

    def _stop_notice(self) -> tuple[str, ...]:
        if (stop := self._stream.passed_over) is None:
            return ()
        return (f"The stop string {stop!r} was passed over where it would have cut the structure short.",)

    def _usage(self) -> Usage:
        now = time.perf_counter()
        first_token = self._first_token or now
        return Usage(
            # Stopped while reading, it counts what it read, so that the speed is true.
            prompt_tokens=len(self._request.prompt) if self._rounds else self._read_tokens,
            cached_tokens=self._cached_tokens,
            reply_tokens=len(self._reply.tokens),
            prompt_seconds=first_token - (self._started or first_token),
            reply_seconds=now - first_token,
            reply_steps=max(0, self._rounds - 1),
            guessed_tokens=self._guessed,
            right_guesses=self._guessed_right,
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
        if self._reply.has_text or self._request.survey:
            return ""
        if reason == "cancelled":
            return "Stopped before the model wrote anything."
        if reason == "stop_string":
            return f"The reply is empty because it began with the stop string {self._reply.stop_string!r}."
        if self._reply.tokens:
            return "The model wrote only white space or control tokens. Try again, or reword the prompt."
        if self._has_grammar:
            return "The model ended the text at once, which the schema or grammar allows here."
        return (
            "The model ended the text at once: to it, the prompt looks complete. "
            "Reword the prompt, or forbid the end token (ban_eos_token)."
        )


def _words(tokens: Sequence[int], request: Generate) -> Sequence[int]:
    return [token for token in tokens if not is_cell(token)] if request.pictures else tokens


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
    tokens = (*_words(request.prompt, request), *(request.survey.along if request.survey else ()))
    if stray := [token for token in tokens if not 0 <= token < model.vocabulary_size]:
        raise PlimsollError(
            f"The prompt has the token {stray[0]}, but the model knows only {model.vocabulary_size:,}. "
            "Check that the tokenizer belongs to this model."
        )
    return request
