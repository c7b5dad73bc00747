"""Which continuations of the beams come into question, and in what order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plimsoll.loaders.heavy import Scores
from plimsoll.worker.sampling.candidates import Candidates, Indexes, NothingLeft
from plimsoll.worker.sampling.randomness import gumbel
from plimsoll.worker.sampling.sampler import Sampler
from plimsoll.worker.sampling.temperature import COLDEST


class Choice(NamedTuple):
    lane: int
    token: int
    score: float  # the beam's with this token


@dataclass(frozen=True)
class Offer:
    """One beam's best continuations. Those with the highest keys, among all beams, are taken."""

    tokens: Indexes
    scores: NDArray[np.float64]
    keys: NDArray[np.float64]


def likeliest(sampler: Sampler, score: float, logprobs: Scores, count: int) -> Offer:
    """Penalties act on log-probabilities here, not on logits, as in transformers. Uses `logprobs` up."""
    best = Candidates(sampler.penalised(logprobs)).best(count)
    scores = best.scores.astype(np.float64) + score
    return Offer(best.tokens, scores, scores)


def drawn(
    sampler: Sampler, score: float, logprobs: Scores, count: int, lane: int, temperature: float
) -> Offer:
    """Temperature and cut-offs shape this one draw. Only the keys have them, so they cannot compound."""
    try:
        candidates = sampler.candidates(logprobs.copy).possible()
    except NothingLeft:
        return Offer(np.empty(0, dtype=np.intp), np.empty(0), np.empty(0))
    tokens = candidates.tokens
    scores = sampler.penalised(logprobs)[tokens].astype(np.float64) + score
    # Between beams the odds go by their scores, and within one by the samplers.
    keys = candidates.scores.astype(np.float64) - candidates.top_score()
    keys += scores.max() / max(temperature, COLDEST) + gumbel(sampler.seed, sampler.position, lane, tokens)
    kept = np.argpartition(-keys, min(count, len(keys)) - 1)[:count]
    return Offer(tokens[kept], scores[kept], keys[kept])


def in_order(offers: Sequence[Offer]) -> Iterator[Choice]:
    """Of the lanes' offers together, leaving out what is forbidden."""
    lanes = np.repeat(np.arange(len(offers)), [len(offer.tokens) for offer in offers])
    tokens = np.concatenate([offer.tokens for offer in offers])
    scores = np.concatenate([offer.scores for offer in offers])
    keys = np.concatenate([offer.keys for offer in offers])
    for place in np.argsort(-keys, kind="stable"):
        if scores[place] > -np.inf:
            yield Choice(int(lanes[place]), int(tokens[place]), float(scores[place]))
