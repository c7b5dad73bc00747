"""Beam search and beam sampling. Without sampling it ranks, finishes and stops as transformers does."""

from collections.abc import Sequence
from dataclasses import dataclass

from plimsoll.core.events import FinishReason, TokenLogprob
from plimsoll.loaders.heavy import Logits, Tokenizer
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.beam_choices import Choice, Offer, drawn, in_order, likeliest
from plimsoll.worker.decoding import Advance
from plimsoll.worker.processors import Processors
from plimsoll.worker.reply import Reply
from plimsoll.worker.sampling.candidates import NothingLeft, to_logprobs
from plimsoll.worker.sampling.history import Watch
from plimsoll.worker.sampling.logprobs import describe
from plimsoll.worker.sampling.sampler import Sampler


@dataclass(frozen=True)
class _Beam:
    tokens: list[int]  # the opening too
    logprobs: tuple[TokenLogprob, ...]
    score: float  # the sum of its tokens' log-probabilities after penalties
    sampler: Sampler
    stops: Watch


@dataclass(frozen=True)
class _Finished:
    beam: _Beam  # without the end token
    merit: float  # its score after the length penalty
    reason: FinishReason


class Beams:
    def __init__(
        self,
        options: SamplingOptions,
        opening: Sequence[int],
        tokenizer: Tokenizer,
        processors: Processors,
        sampler: Sampler,
        reply: Reply,
    ) -> None:
        self.width = options.num_beams
        self._options = options
        self._tokenizer = tokenizer
        self._processors = processors
        self._reply = reply
        self._opening_length = len(opening)
        # Under a grammar only the Reply can tell whether a stop string counts.
        stops = Watch.of(() if sampler.constraint else options.stop)
        self._live = [_Beam(list(opening), (), 0.0, sampler, stops)]
        self.lanes = [self._live[0].tokens]
        self._finished: list[_Finished] = []  # best first
        self._rounds = 0

    def narrow(self, width: int) -> None:
        self.width = min(self.width, width)

    def advance(self, logits: Sequence[Logits], limit: FinishReason | None) -> Advance:
        offers = [self._offer(lane, each) for lane, each in enumerate(logits)]
        self._rounds += 1
        live: list[_Beam] = []
        parents = []
        for rank, choice in enumerate(in_order(offers)):
            if len(live) == self.width or (limit and rank == self.width):
                break
            beam, reason = self._extend(choice, logits[choice.lane])
            if not (reason := reason or limit):
                live.append(beam)
                parents.append(choice.lane)
            elif rank < self.width:
                self._finished.append(_Finished(beam, self._merit(choice.score), reason))
        if not (live or self._finished):
            raise NothingLeft
        self._finished = sorted(self._finished, key=lambda each: -each.merit)[: self.width]
        self._live, self.lanes = live, [beam.tokens for beam in live]
        if self._is_over():
            self._live = []
            return Advance(parents, self._finished[0].reason)
        self._settle_agreed()
        return Advance(parents, "stop_string" if self._reply.stop_string else None)

    def settle(self) -> None:
        if not self._rounds:
            return
        rivals = [(each.merit, each.beam) for each in self._finished[:1]]
        rivals += [(self._merit(beam.score), beam) for beam in self._live]
        _, best = max(rivals, key=lambda rival: rival[0])
        self._settle_up_to(best, len(best.tokens))

    def _offer(self, lane: int, logits: Logits) -> Offer:
        beam, options = self._live[lane], self._options
        logprobs = to_logprobs(self._processors.apply(logits, beam.tokens, beam.sampler).all())
        # Enough to fill the lanes even if some continuations end.
        count = 2 * self.width + len(self._tokenizer.end_ids)
        if options.greedy:
            return likeliest(beam.sampler, beam.score, logprobs, count)
        temperature = 1.0 if options.dynamic_temperature else options.temperature
        return drawn(beam.sampler, beam.score, logprobs, count, lane, temperature)

    def _extend(self, choice: Choice, logits: Logits) -> tuple[_Beam, FinishReason | None]:
        parent, token = self._live[choice.lane], choice.token
        if token in self._tokenizer.end_ids:
            return parent, "end"
        logprobs = parent.logprobs
        if (alternatives := self._options.logprobs) is not None:
            logprobs += (describe(token, to_logprobs(logits.all()), alternatives, self._reply.spell),)
        stops = parent.stops.after(self._reply.spell(token)) if self._options.stop else parent.stops
        beam = _Beam([*parent.tokens, token], logprobs, choice.score, parent.sampler.after(token), stops)
        return beam, "stop_string" if stops.found else "end" if beam.sampler.is_finished else None

    def _merit(self, score: float) -> float:
        return float(score / self._rounds**self._options.length_penalty)

    def _is_over(self) -> bool:
        if not self._live:
            return True
        if len(self._finished) < self.width:
            return False
        best_now = self._merit(max(beam.score for beam in self._live))
        return self._options.early_stopping or best_now <= self._finished[-1].merit

    def _settle_agreed(self) -> None:
        """Whatever wins is the best finished reply so far, or comes from a live beam."""
        first, *others = self._live + [each.beam for each in self._finished[:1]]
        shortest = min(len(beam.tokens) for beam in (first, *others))
        end = self._opening_length + len(self._reply.tokens)
        while end < shortest and all(beam.tokens[end] == first.tokens[end] for beam in others):
            end += 1
        self._settle_up_to(first, end)

    def _settle_up_to(self, beam: _Beam, end: int) -> None:
        for index in range(len(self._reply.tokens), end - self._opening_length):
            token = beam.tokens[self._opening_length + index]
            self._reply.add(token, beam.logprobs[index] if beam.logprobs else None)
