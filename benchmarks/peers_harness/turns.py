"""Runs a row: the peers in turns, so that a slow spell of the computer falls on all of them."""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from peers_harness.peer import PeerFailed
from peers_harness.rows import Match, Row
from peers_harness.work import Turn, Work


@dataclass
class Played:
    turns: dict[str, list[Turn]]  # by peer, one for each round
    failures: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0


def play(row: Row, matches: Sequence[Match], rounds: int, work: Work) -> Played:
    """A peer that fails leaves the row, and the others go on."""
    names = list(dict.fromkeys(name for match in matches for name in (match.ours, match.theirs)))
    played, started = Played({name: [] for name in names}), time.perf_counter()
    first_seed = zlib.crc32(row.title.encode()) % 10**7  # so that no row finds another's prompts cached
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            try:
                if name in played.turns:
                    played.turns[name].append(row.work(work, name, first_seed + number))
            except PeerFailed as error:
                played.failures[name] = str(error)
                del played.turns[name]
    played.seconds = time.perf_counter() - started
    return played
