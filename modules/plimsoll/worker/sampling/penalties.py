"""Samplers that change the scores of particular tokens. They apply to greedy decoding and beams too."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plimsoll.loaders.heavy import Scores
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.sampling.candidates import Candidates, Indexes
from plimsoll.worker.sampling.history import Counts, Repeats, Watch
from plimsoll.worker.sampling.stage import Remembering

_HEAVIEST_PENALTY = 1e20
# A repeat in the prompt is followed this far past the allowed length, by when its penalty is a ban.
_DRY_REACH = 128


def add(candidates: Candidates, tokens: Indexes, amounts: Scores) -> Candidates:
    places, present = candidates.find(tokens)
    candidates.scores[places] += amounts[present]
    return candidates


def forbid(candidates: Candidates, tokens: Indexes) -> Candidates:
    candidates.scores[candidates.find(tokens)[0]] = -np.inf
    return candidates


def scale_down(candidates: Candidates, tokens: Indexes, factor: float) -> Candidates:
    places, _ = candidates.find(tokens)
    scores = candidates.scores[places]
    candidates.scores[places] = np.where(scores < 0, scores * factor, scores / factor)
    return candidates


def repetition(candidates: Candidates, seen: Counts, factor: float) -> Candidates:
    return scale_down(candidates, seen.tokens, factor)


def presence(candidates: Candidates, seen: Counts, amount: float) -> Candidates:
    candidates.scores[candidates.find(seen.tokens)[0]] -= amount
    return candidates


def frequency(candidates: Candidates, seen: Counts, amount: float) -> Candidates:
    return add(candidates, seen.tokens, seen.counts.astype(np.float32) * np.float32(-amount))


@dataclass(frozen=True)
class ByCounts(Remembering):
    penalty: Callable[[Candidates, Counts, float], Candidates]
    strength: float
    seen: Counts

    def __call__(self, candidates: Candidates) -> Candidates:
        return self.penalty(candidates, self.seen, self.strength)

    def after(self, token: int) -> Self:
        return replace(self, seen=self.seen.after(token))


@dataclass(frozen=True)
class NoRepeatedNgram(Remembering):
    """For sizes from 2: a single token has no repeat to extend."""

    size: int
    repeats: Repeats

    @classmethod
    def of(cls, size: int, history: Sequence[int]) -> Self:
        stage = cls(size, Repeats.unmatched(history[:-size], window=0))
        for token in history[-size:]:
            stage = stage.after(token)
        return stage

    def __call__(self, candidates: Candidates) -> Candidates:
        return forbid(candidates, self.repeats.extensions(self.size - 1)[0])

    def after(self, token: int) -> Self:
        return replace(self, repeats=self.repeats.after(token))


@dataclass(frozen=True)
class Dry(Remembering):
    """A repeat does not reach back past a breaker, and a token that holds one is never held back."""

    options: SamplingOptions
    piece: Callable[[int], bytes]
    breakers: Watch
    repeats: Repeats

    @classmethod
    def of(cls, options: SamplingOptions, history: Sequence[int], piece: Callable[[int], bytes]) -> Self:
        reach = options.dry_allowed_length + _DRY_REACH
        earlier = Repeats.unmatched(history[:-reach], options.repetition_penalty_range)
        stage = cls(options, piece, Watch.of(options.dry_sequence_breakers), earlier)
        for token in history[-reach:]:
            stage = stage.after(token)
        return stage

    def __call__(self, candidates: Candidates) -> Candidates:
        options = self.options
        tokens, lengths = self.repeats.extensions(options.dry_allowed_length)
        if not len(tokens):
            return candidates
        longest_first = np.argsort(-lengths)
        tokens, firsts = np.unique(tokens[longest_first], return_index=True)
        excess = lengths[longest_first[firsts]] - options.dry_allowed_length
        growth = np.exp(np.minimum(excess * math.log(options.dry_base), math.log(_HEAVIEST_PENALTY)))
        growth[[self._holds_breaker(token) for token in tokens.tolist()]] = 0
        return add(candidates, tokens, (-options.dry_multiplier * growth).astype(np.float32))

    def after(self, token: int) -> Self:
        breakers = self.breakers.after(self.piece(token))
        return replace(self, breakers=breakers, repeats=self.repeats.after(token, breakers.found))

    def _holds_breaker(self, token: int) -> bool:
        piece = self.piece(token)
        return any(breaker in piece for breaker in self.breakers.wanted)
