"""Guessing that a text goes on as it did the last time that it ended in the same tokens."""

import bisect
import sys
from collections.abc import Iterator, Sequence

from plimsoll.worker.drafting.odds import Odds

# A match of at least this many tokens, and the chance that it goes on, before a reply shows its own.
_PRIORS = {2: 0.25, 3: 0.4, 5: 0.6, 8: 0.75, 16: 0.88}
_LENGTHS = tuple(_PRIORS)
# In a reply that mostly copies, even a short match nearly always goes on.
_WHEN_COPYING = 0.99
_COPYING_AT_FIRST, _COPYING_MEMORY = 0.5, 0.8


class Lookup:
    """It scores its guess at every token, checked or not, so that learning the odds costs nothing."""

    def __init__(self) -> None:
        self._text = ""  # a character for each token, so that `rfind` can search it
        self._odds = [Odds() for _ in _PRIORS]
        self._copying = _COPYING_AT_FIRST  # the share of the latest tokens that it guessed
        self._matched = 0  # how many of the last tokens stand earlier too
        self._source = 0  # of the token that followed them there

    def follow(self, lane: Sequence[int]) -> None:
        """`lane` is that of the last call, grown."""
        if not self._text:
            self._text = "".join(map(_letter, lane[:-1]))
        for letter in map(_letter, lane[len(self._text) :]):
            was_right = bool(self._matched) and letter == self._text[self._source]
            if self._matched:
                self._odds[_rank(self._matched)].record(was_right)
            self._copying += (was_right - self._copying) * (1 - _COPYING_MEMORY)
            self._text += letter
            if was_right:
                self._matched, self._source = self._matched + 1, self._source + 1
            else:
                self._search()

    @property
    def has_match(self) -> bool:
        return bool(self._matched)

    def chances(self, most: int) -> Iterator[float]:
        for ahead in range(most if self._matched else 0):
            rank = _rank(self._matched + ahead)
            prior = _PRIORS[_LENGTHS[rank]]
            yield self._odds[rank].chance(prior + (_WHEN_COPYING - prior) * self._copying)

    def guesses(self, lane: Sequence[int], count: int) -> list[int]:
        period = len(lane) - self._source  # a match that reaches the end of the text goes round again
        return [lane[self._source + ahead % period] for ahead in range(count)]

    def _search(self) -> None:
        self._matched, end = 0, len(self._text) - 1
        for length in _LENGTHS:
            if (start := self._text.rfind(self._text[-length:], 0, end)) < 0:
                return
            self._matched, self._source = length, (end := start + length)


def _rank(matched: int) -> int:
    return bisect.bisect_right(_LENGTHS, matched) - 1


def _letter(token: int) -> str:
    return chr(token % sys.maxunicode)
