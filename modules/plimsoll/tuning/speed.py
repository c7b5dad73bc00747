"""Measured speeds, and when one is really better than another. Pure."""

from dataclasses import dataclass
from statistics import median

# Reading and writing are weighed by the time that they take in a usual turn.
TURN_READS = 1000
TURN_WRITES = 250
MARGIN = 1.05


@dataclass(frozen=True)
class Round:
    """In tokens a second."""

    reading: float
    writing: float

    @property
    def turn_seconds(self) -> float:
        return TURN_READS / self.reading + TURN_WRITES / self.writing


@dataclass(frozen=True)
class Speed:
    rounds: tuple[Round, ...]

    @property
    def usual(self) -> Round:
        return Round(
            median(each.reading for each in self.rounds), median(each.writing for each in self.rounds)
        )

    def beats(self, other: "Speed") -> bool:
        """By the margin, and in every round: where the rounds overlap, the difference may be noise."""
        slowest = max(each.turn_seconds for each in self.rounds)
        return self.usual.turn_seconds * MARGIN <= other.usual.turn_seconds and all(
            slowest < each.turn_seconds for each in other.rounds
        )
