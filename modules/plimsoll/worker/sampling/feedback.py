"""Samplers that steer by how likely the tokens that were drawn had been."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from plimsoll.worker.sampling.candidates import Candidates
from plimsoll.worker.sampling.stage import Remembering

_ZIPF_SAMPLE = 100
# The shape of adaptive-p's peak, as in llama.cpp.
_PEAK, _WIDTH, _SHARPNESS = 5.0, 0.3, 10.0
_LEAST_PROBABILITY = 1e-38


@dataclass
class _Steering(Remembering):
    _odds: Candidates = field(init=False, repr=False)  # the probabilities at its last call

    def _note(self, candidates: Candidates) -> None:
        self._odds = Candidates(candidates.probabilities(), candidates.ids)

    def _probability_of(self, token: int) -> float:
        return max(float(self._odds.scores[self._odds.place_of(token)]), _LEAST_PROBABILITY)


@dataclass
class Mirostat(_Steering):
    version: int
    target: float  # tau
    rate: float  # eta
    vocabulary_size: int
    limit: float  # mu: the most surprise allowed, in bits

    def __call__(self, candidates: Candidates) -> Candidates:
        if self.version == 1:
            candidates = candidates.best(self._count_by_zipf(candidates))
        else:
            candidates = candidates.where(candidates.probabilities() >= 2 ** -max(self.limit, -1))
        self._note(candidates)
        return candidates

    def after(self, token: int) -> Self:
        surprise = -math.log2(self._probability_of(token))
        return replace(self, limit=self.limit - self.rate * (surprise - self.target))

    def _count_by_zipf(self, candidates: Candidates) -> int:
        """The top-k that would give the wanted surprise if the probabilities followed Zipf's law."""
        best = np.sort(candidates.best(_ZIPF_SAMPLE).possible().scores.astype(np.float64))[::-1]
        if best[0] == best[-1]:
            return len(candidates)
        rank_steps = np.diff(np.log(np.arange(1, len(best) + 1)))
        exponent = float(rank_steps @ -np.diff(best) / (rank_steps @ rank_steps))
        excess = (exponent - 1) or 1e-9
        scale = excess / -math.expm1(-excess * math.log(self.vocabulary_size))
        log_count = (math.log(scale) + self.limit * math.log(2)) / exponent
        return max(1, int(math.exp(min(log_count, math.log(2 * len(candidates))))))


@dataclass
class AdaptiveP(_Steering):
    target: float
    decay: float
    average: float  # of the drawn tokens' probabilities

    def __call__(self, candidates: Candidates) -> Candidates:
        candidates = candidates.possible()
        self._note(candidates)
        aim = min(max(2 * self.target - self.average, 0), 1)
        distances = np.abs(self._odds.scores - aim) / _WIDTH
        candidates.scores[:] = _PEAK - _SHARPNESS * distances**2 / (1 + distances)
        return candidates

    def after(self, token: int) -> Self:
        average = self.decay * self.average + (1 - self.decay) * self._probability_of(token)
        return replace(self, average=average)
