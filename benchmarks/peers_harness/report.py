"""A row's result, as data and as lines of text."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from peers_harness.fairness import doubts
from peers_harness.rows import Match, Row
from peers_harness.turns import Played


@dataclass(frozen=True)
class Figures:
    median: float
    rounds: list[float]
    # Of its last reply:
    prompt_tokens: int | None
    cached_tokens: int | None
    text: str


@dataclass(frozen=True)
class Ratio:
    ours: str
    theirs: str
    median: float  # of the rounds' own ratios
    lowest: float
    highest: float
    bar: float | None
    met: bool


@dataclass(frozen=True)
class Result:
    title: str
    unit: str
    seconds: float
    peers: dict[str, Figures]
    ratios: list[Ratio]
    doubts: list[str]
    failures: dict[str, str]

    @property
    def met(self) -> bool:
        return not self.failures and all(ratio.met for ratio in self.ratios)

    def lines(self) -> Iterator[str]:
        yield f"{self.title} ({self.unit}; took {self.seconds:.0f} s)"
        for name, figures in self.peers.items():
            prompt = f"   prompt {figures.prompt_tokens}" if figures.prompt_tokens else ""
            reused = "" if figures.cached_tokens is None else f", {figures.cached_tokens} reused"
            yield f"  {name:<30}{figures.median:>10.2f}{prompt}{reused}"
        for ratio in self.ratios:
            pair, spread = f"{ratio.ours} : {ratio.theirs}", f"{ratio.lowest:.2f} to {ratio.highest:.2f}"
            verdict = f"   {'meets' if ratio.met else 'MISSES'} {ratio.bar:g}" if ratio.bar else ""
            yield f"  {pair:<30}{ratio.median:>10.3f}   {spread}{verdict}"
        yield from (f"  Note: {doubt}" for doubt in self.doubts)
        yield from (f"  {name} FAILED. {reason}" for name, reason in self.failures.items())


def result_of(row: Row, matches: Sequence[Match], played: Played) -> Result:
    peers = {}
    for name, turns in played.turns.items():
        rounds, last = [turn.figure for turn in turns], turns[-1].replies[-1]
        peers[name] = Figures(
            statistics.median(rounds), rounds, last.prompt_tokens, last.cached_tokens, last.text
        )
    ratios = [
        _ratio(match, list(map(row.ratio, peers[match.ours].rounds, peers[match.theirs].rounds)))
        for match in matches
        if match.ours in peers and match.theirs in peers
    ]
    noted = list(dict.fromkeys(doubts(row, played.turns)))
    return Result(row.title, row.unit, played.seconds, peers, ratios, noted, played.failures)


def _ratio(match: Match, rounds: list[float]) -> Ratio:
    median = statistics.median(rounds)
    met = median >= (match.bar or 0)
    return Ratio(match.ours, match.theirs, median, min(rounds), max(rounds), match.bar, met)
