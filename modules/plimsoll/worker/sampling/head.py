"""Running the samplers on the head of the logits, where that provably leaves what the whole row would.

The tokens outside the head are known only by a ceiling on their scores and by bounds on their total weight.
Penalties keep both true as long as they only lower scores. Once a cut-off has dropped all of those tokens,
the candidates are the whole row's, bit for bit, and any sampler may follow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plimsoll.loaders.heavy import Head
from plimsoll.options.distribution import SamplerName
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.sampling import cutoffs
from plimsoll.worker.sampling.candidates import Candidates, down_to
from plimsoll.worker.sampling.chain import Link
from plimsoll.worker.sampling.temperature import COLDEST

# Generous bounds on float32's relative error: in NumPy's sums, in a device's, and in a single score.
_SUM_ERROR, _REST_ERROR, _SCORE_ERROR = 1e-5, 1e-3, 1e-6
# A head that does not tell costs a second wait. After so many in a row, so many tokens go without.
_PATIENCE, _PAUSE = 4, 32


@dataclass
class HeadRoute:
    """One reply's way to its chain's first cut-off."""

    options: SamplingOptions
    steps: int  # the links before that cut-off; all of them in greedy decoding
    temperature: float  # that applies there
    penalises: bool
    _misses: int = 0
    _paused_until: int = 0

    @classmethod
    def of(cls, options: SamplingOptions, chain: Sequence[Link]) -> "HeadRoute | None":
        """None where a head could never tell, or the whole row is needed anyway."""
        if options.logprobs is not None or any(bias > 0 for bias in options.logit_bias.values()):
            return None
        names, lowering = [name for name, _ in chain], _lowering(options)
        before = next(
            (names[:at] for at, name in enumerate(names) if name != "temperature" and name not in lowering),
            names,
        )
        cut = names[len(before)] if len(before) < len(names) else None
        if cut not in ((None,) if options.greedy else ("top_k", "top_p", "min_p")):
            return None
        temperature = max(options.temperature, COLDEST) if "temperature" in before else 1.0
        return cls(options, len(before), temperature, not lowering.isdisjoint(before))

    def is_open(self, position: int) -> bool:
        return position >= self._paused_until

    def note(self, position: int, told: bool) -> None:
        self._misses = 0 if told else self._misses + 1
        if self._misses >= _PATIENCE:
            self._paused_until = position + 1 + _PAUSE

    def run(self, chain: Sequence[Link], head: Head, candidates: Candidates, ruled: int) -> Candidates | None:
        """`candidates` are the head's after bias and bans, which name `ruled` tokens."""
        for _, stage in chain[: self.steps]:
            candidates = stage(candidates)
        ceiling = np.float32(head.floor) / np.float32(self.temperature)
        if not candidates.scores.max() > ceiling:
            return None
        if self.options.greedy:
            return candidates
        if (left := self._cut(chain[self.steps][0], head, candidates, ceiling, ruled)) is None:
            return None
        for _, stage in chain[self.steps + 1 :]:
            left = stage(left)
        return left

    def _cut(
        self, name: SamplerName, head: Head, candidates: Candidates, ceiling: np.float32, ruled: int
    ) -> Candidates | None:
        options = self.options
        if name == "top_k":
            holds = np.count_nonzero(candidates.scores > ceiling) >= options.top_k
            return cutoffs.top_k(candidates, options.top_k) if holds else None
        if name == "min_p":
            holds = np.float32(candidates.top_score() + math.log(options.min_p)) > ceiling
            return cutoffs.min_p(candidates, options.min_p) if holds else None
        # A token adds at most 1 to the rest, so that is the most that a ban can take from it.
        least = 0.0 if self.penalises else max(0.0, head.rest - ruled)
        return _top_p(candidates, options.top_p, float(ceiling), least, head.rest)


def _lowering(options: SamplingOptions) -> set[SamplerName]:
    """The penalties that raise no score."""
    lowers: dict[SamplerName, bool] = {
        "repetition_penalty": options.repetition_penalty >= 1,
        "presence_penalty": options.presence_penalty >= 0,
        "frequency_penalty": options.frequency_penalty >= 0,
        "dry": True,
        "encoder_repetition_penalty": options.encoder_repetition_penalty <= 1,
        "no_repeat_ngram": True,
    }
    return {name for name, holds in lowers.items() if holds}


def _top_p(
    candidates: Candidates, mass: float, ceiling: float, least: float, most: float
) -> Candidates | None:
    """The others weigh from `least` to `most` tokens at the ceiling. Both must give the same cut."""
    if (error := _REST_ERROR + _SCORE_ERROR * abs(ceiling)) > 0.1:
        return None
    weights = candidates.weights()
    descending = np.sort(weights)[::-1]
    ends = descending.cumsum(dtype=np.float64)
    unit, total = math.exp(ceiling - candidates.top_score()), float(ends[-1])
    low = mass * (total + unit * max(0.0, least - error * most)) * (1 - _SUM_ERROR)
    high = mass * (total + unit * most * (1 + error)) * (1 + _SUM_ERROR)
    first, last = ends.searchsorted((low, high), side="right").tolist()
    if first != last or last == len(ends) or descending[last] <= unit * (1 + error):
        return None
    return candidates.at(down_to(weights, descending[last], last + 1))
