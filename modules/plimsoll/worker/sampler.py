"""Choosing the next token."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.heavy import Logits
from plimsoll.options.sampling import SamplingOptions


class Sampler:
    """Draws one random number for each token, so that a seed always means the same."""

    def __init__(self, options: SamplingOptions, seed: int, banned: Collection[int]) -> None:
        self._options = options
        self._random = np.random.default_rng(seed)
        self._banned = list(banned)

    def choose(self, logits: Logits, history: Sequence[int]) -> int:
        options = self._options
        best, best_logit = logits.best()
        require_finite(best_logit)
        if options.greedy and best not in self._banned:
            return best
        scores = logits.all()
        scores[self._banned] = -np.inf
        if options.greedy:
            return int(scores.argmax())
        weights = np.exp((scores - scores.max()) / max(options.temperature, 1e-6))
        tokens = np.flatnonzero(weights >= max(options.min_p, 1e-12))
        tokens = tokens[np.argsort(-weights[tokens], kind="stable")][: options.top_k or None]
        mass = np.cumsum(weights[tokens], dtype=np.float64)
        mass = mass[: np.searchsorted(mass, options.top_p * mass[-1]) + 1]
        return int(tokens[np.searchsorted(mass, self._random.random() * mass[-1])])


def require_finite(best_logit: float) -> None:
    if not math.isfinite(best_logit):
        raise PlimsollError(
            "The model's output holds NaN or infinity, usually because its numbers overflow in this dtype. "
            "Load it with --dtype bfloat16 or float32; for a GGUF file, try the f16 cache or another quant."
        )
