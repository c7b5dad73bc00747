"""The tokens that may still be chosen, and the arithmetic that the samplers share."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.heavy import Scores

Indexes = NDArray[np.intp]

# No sound model comes near it, and below it no chain of samplers can overflow float32 upwards.
LARGEST_LOGIT = 1e15
_BLOCK = 512


class NothingLeft(PlimsollError):
    def __init__(self) -> None:
        super().__init__(
            "The options forbid every token that could come next. "
            "Ban fewer tokens (custom_token_bans, ban_eos_token, min_length), or raise no_repeat_ngram_size."
        )


def require_sound(best_logit: float) -> None:
    """Minus infinity for some tokens is allowed: a few models forbid tokens that way."""
    if not abs(best_logit) < LARGEST_LOGIT:
        raise PlimsollError(
            "The model's output holds NaN or infinity, usually because its numbers overflow in this dtype. "
            "Load it with --dtype bfloat16 or float32; for a GGUF file, try the f16 cache or another quant."
        )


@dataclass(frozen=True)
class Candidates:
    """Scores are logits, finite or minus infinity. Samplers may change them in place."""

    scores: Scores
    ids: Indexes | None = None  # ascending; None is the whole vocabulary, which saves listing it

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def tokens(self) -> Indexes:
        return np.arange(len(self)) if self.ids is None else self.ids

    def token_at(self, place: int) -> int:
        return place if self.ids is None else int(self.ids[place])

    def place_of(self, token: int) -> int:
        return token if self.ids is None else int(self.ids.searchsorted(token))

    def find(self, tokens: Indexes) -> tuple[Indexes, NDArray[np.bool_] | slice]:
        """The places of those of `tokens` that are here, and an index that picks them from `tokens`."""
        if self.ids is None:
            return tokens, slice(None)
        places = np.minimum(self.ids.searchsorted(tokens), len(self) - 1)
        present = self.ids[places] == tokens
        return places[present], present

    def top_score(self) -> float:
        top = float(self.scores.max())
        if top == -math.inf:
            raise NothingLeft
        return top

    def weights(self) -> Scores:
        """Probabilities, scaled so that the best is 1."""
        weights = self.scores - np.float32(self.top_score())
        np.exp(weights, out=weights)
        return weights

    def probabilities(self) -> Scores:
        weights = self.weights()
        weights /= weights.sum()
        return weights

    def entropy(self) -> float:
        probabilities = self.probabilities()
        probabilities = probabilities[probabilities > 0]
        return -float((probabilities * np.log(probabilities)).sum())

    def at(self, places: Indexes) -> "Candidates":
        return Candidates(self.scores[places], places if self.ids is None else self.ids[places])

    def where(self, wanted: NDArray[np.bool_]) -> "Candidates":
        """If none is wanted, the best stays."""
        places = wanted.nonzero()[0]
        return self.at(places) if len(places) else self.best(1)

    def possible(self) -> "Candidates":
        places = (self.scores > -np.inf).nonzero()[0]
        if not len(places):
            raise NothingLeft
        return self if len(places) == len(self) else self.at(places)

    def best(self, count: int) -> "Candidates":
        """Among equals the lower token stays, as in greedy decoding."""
        return self if count >= len(self) else self.at(best_places(self.scores, count))

    def draw(self, fraction: float) -> int:
        """The token at this fraction of the probability."""
        return self.token_at(locate(self.weights(), fraction))


def locate(weights: Scores, fraction: float) -> int:
    """Which weight a fraction of their sum falls in; never one of 0. Going by blocks is much faster."""
    start = 0
    if len(weights) > _BLOCK:
        block, fraction = _walk(np.add.reduceat(weights, np.arange(0, len(weights), _BLOCK)), fraction)
        start = block * _BLOCK
    return start + _walk(weights[start : start + _BLOCK], fraction)[0]


def best_places(scores: Scores, count: int) -> Indexes:
    """Of the `count` highest scores (fewer than all), ascending."""
    floor = np.float32(-np.inf)
    if count <= _BLOCK and len(scores) >= 8 * _BLOCK:
        # At least `count` scores reach the count-th highest of these maxima, and usually few more do.
        maxima = scores[: len(scores) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).max(axis=0)
        floor = np.partition(maxima, -count)[-count]
    places = (scores >= floor).nonzero()[0]
    near = scores[places]
    return places[down_to(near, np.partition(near, -count)[-count], count)]


def down_to(values: Scores, least: np.float32, count: int) -> Indexes:
    """The places of the `count` highest values, given the least of them."""
    kept = values >= least
    if surplus := np.count_nonzero(kept) - count:
        kept[(values == least).nonzero()[0][-surplus:]] = False
    return kept.nonzero()[0]


def to_logprobs(logits: Scores) -> Scores:
    """In place."""
    top = logits.max()
    require_sound(float(top))
    with np.errstate(over="ignore"):
        logits -= top
    logits -= np.log(np.exp(logits).sum())
    return logits


def _walk(weights: Scores, fraction: float) -> tuple[int, float]:
    """Also how far into that weight."""
    ends = weights.cumsum(dtype=np.float64)
    point = min(fraction * ends[-1], math.nextafter(ends[-1], 0))
    index = int(ends.searchsorted(point, side="right"))
    start = ends[index - 1] if index else 0.0
    return index, float((point - start) / (ends[index] - start))
