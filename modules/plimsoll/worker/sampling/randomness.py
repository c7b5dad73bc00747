"""Random numbers that depend only on the seed and on where they are used, never on what was drawn before."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plimsoll.worker.sampling.candidates import Candidates, Indexes
from plimsoll.worker.sampling.stage import Remembering, Stage


def uniform(seed: int, position: int, purpose: str) -> float:
    """From 0 up to, but not including, 1."""
    return (_bits(seed, position, purpose) >> 11) / 2**53


def gumbel(seed: int, position: int, lane: int, tokens: Indexes) -> NDArray[np.float64]:
    """Noise for each token. The highest sums of log-probability and noise are a draw without replacement."""
    # SplitMix64, at the token's place in its stream.
    bits = tokens.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(_bits(seed, position, f"lane {lane}"))
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    noise: NDArray[np.float64] = -np.log(-np.log(((bits >> np.uint64(12)) + 0.5) / 2**52))
    return noise


@dataclass(frozen=True)
class Sometimes(Remembering):
    stage: Stage
    probability: float
    seed: int
    position: int = 0

    def __call__(self, candidates: Candidates) -> Candidates:
        chosen = uniform(self.seed, self.position, "coin") < self.probability
        return self.stage(candidates) if chosen else candidates

    def after(self, token: int) -> Self:
        return replace(self, position=self.position + 1)


def _bits(seed: int, position: int, purpose: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{seed} {position} {purpose}".encode(), digest_size=8).digest())
