"""Samplers that sharpen or flatten the distribution."""

import math

import numpy as np

from plimsoll.worker.sampling.candidates import Candidates

# As good as greedy, and far from overflowing.
COLDEST = 1e-5


def temperature(candidates: Candidates, degrees: float) -> Candidates:
    np.divide(candidates.scores, np.float32(max(degrees, COLDEST)), out=candidates.scores)
    return candidates


def dynamic_temperature(candidates: Candidates, low: float, high: float, exponent: float) -> Candidates:
    candidates = candidates.possible()
    if len(candidates) == 1:
        return candidates
    doubt = min(1.0, abs(candidates.entropy()) / math.log(len(candidates)))
    return temperature(candidates, low + (high - low) * doubt**exponent)


def quadratic(candidates: Candidates, factor: float, curve: float) -> Candidates:
    """A logit's gap to the best is squared at curve 1, and cubed at curve 3."""
    candidates = candidates.possible()
    top = candidates.top_score()
    # Past this a token is out of reach already, and the cube stays finite.
    gaps = np.minimum(top - candidates.scores, 1e9)
    candidates.scores[:] = top - factor * gaps**2 * ((3 - curve) / 2 + (curve - 1) / 2 * gaps)
    return candidates
