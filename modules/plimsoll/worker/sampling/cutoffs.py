"""Samplers that drop candidates. Each keeps at least one."""

import math
from collections.abc import Iterator

import numpy as np

from plimsoll.loaders.heavy import Scores
from plimsoll.worker.sampling.candidates import Candidates, down_to, locate

_CUTOFF_UNIT = 1e-4
_STRIDE = 61
_GUESSED_SHARE = 0.7  # of the tail, so that the guess rarely cuts too deep


def top_k(candidates: Candidates, count: int) -> Candidates:
    return candidates.best(count)


def top_p(candidates: Candidates, mass: float) -> Candidates:
    weights = candidates.weights()
    total = float(weights.sum())
    for floor in _floors(weights, tail=(1 - mass) * total):
        head = (weights >= min(floor, 1)).nonzero()[0]
        head_weights = weights[head]
        if head_weights.sum() >= mass * total:
            break
    descending = np.sort(head_weights)[::-1]
    last = locate(descending, mass * total / float(head_weights.sum()))
    return candidates.at(head[down_to(head_weights, descending[last], count=last + 1)])


def _floors(weights: Scores, tail: float) -> Iterator[float]:
    """Weights below which nothing needs sorting: a guess from a sample, then one that is sure."""
    sure = tail / len(weights)
    if len(weights) > _STRIDE**2:
        sample = np.sort(weights[::_STRIDE])
        within = int(sample.cumsum().searchsorted(_GUESSED_SHARE * tail / _STRIDE))
        yield max(sure, float(sample[max(0, within - 1)]))
    yield sure


def min_p(candidates: Candidates, share: float) -> Candidates:
    return candidates.where(candidates.scores >= candidates.top_score() + math.log(share))


def top_a(candidates: Candidates, factor: float) -> Candidates:
    probabilities = candidates.probabilities()
    return candidates.where(probabilities >= factor * probabilities.max() ** 2)


def top_n_sigma(candidates: Candidates, deviations: float) -> Candidates:
    candidates = candidates.possible()
    spread = float(candidates.scores.std(dtype=np.float64))
    return candidates.where(candidates.scores >= candidates.top_score() - deviations * spread)


def epsilon_cutoff(candidates: Candidates, cutoff: float) -> Candidates:
    return candidates.where(candidates.probabilities() >= cutoff * _CUTOFF_UNIT)


def eta_cutoff(candidates: Candidates, cutoff: float) -> Candidates:
    eta = cutoff * _CUTOFF_UNIT
    floor = min(eta, math.sqrt(eta) * math.exp(-candidates.entropy()))
    return candidates.where(candidates.probabilities() >= floor)


def typical_p(candidates: Candidates, mass: float) -> Candidates:
    probabilities = candidates.probabilities()
    distances = np.abs(np.log(probabilities) + candidates.entropy())
    order = distances.argsort()
    last = int(probabilities[order].cumsum(dtype=np.float64).searchsorted(mass))
    return candidates.where(distances <= distances[order[min(last, len(order) - 1)]])


def tail_free(candidates: Candidates, share: float) -> Candidates:
    """Cuts where the sorted probabilities have done this share of their bending."""
    candidates = candidates.possible()
    bends = np.abs(np.diff(np.sort(candidates.probabilities())[::-1], n=2)).cumsum(dtype=np.float64)
    if not (len(bends) and bends[-1]):
        return candidates
    return candidates.best(int(bends.searchsorted(share * bends[-1], side="right")) + 1)


def exclude_top_choices(candidates: Candidates, threshold: float) -> Candidates:
    """XTC, once its coin has fallen."""
    candidates = candidates.possible()
    probabilities = candidates.probabilities()
    likely = ((probabilities >= threshold) & (probabilities > 0)).nonzero()[0]
    if len(likely) < 2:
        return candidates
    kept = np.ones(len(candidates), dtype=np.bool_)
    kept[likely] = False
    kept[likely[candidates.scores[likely].argmin()]] = True
    return candidates.where(kept)
