"""How many requests may run or wait. It imports nothing heavy, since the command line needs the default."""

from dataclasses import dataclass

QUEUE_LIMIT = 128


@dataclass(frozen=True)
class QueueCounts:
    running: int
    waiting: int  # for their turn, or for a model to load
    limit: int  # of the two together
