"""What penalties need to know of the tokens so far, brought up to date a token at a time.

Nothing here changes once it is made, so beams share it freely. A `window` of 0 is the whole history.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plimsoll.worker.sampling.candidates import Indexes


@dataclass(frozen=True)
class Counts:
    """How often each token occurs in the window."""

    tokens: Indexes  # ascending
    counts: Indexes
    window: int
    recent: Indexes  # the window's tokens in order; empty if there is none, as no token ever leaves

    @classmethod
    def of(cls, history: Sequence[int], window: int) -> "Counts":
        recent = np.array(history[-window:], dtype=np.intp)
        tokens, counts = np.unique(recent, return_counts=True)
        return cls(tokens, counts, window, recent if window else recent[:0])

    def after(self, token: int) -> "Counts":
        tokens, counts = self.tokens, self.counts.copy()
        place = int(tokens.searchsorted(token))
        if place < len(tokens) and tokens[place] == token:
            counts[place] += 1
        else:
            tokens = np.concatenate((tokens[:place], [token], tokens[place:]))
            counts = np.concatenate((counts[:place], [1], counts[place:]))
        recent = np.concatenate((self.recent, [token])) if self.window else self.recent
        if len(recent) > self.window:
            place, recent = int(tokens.searchsorted(recent[0])), recent[1:]
            counts[place] -= 1
            if not counts[place]:
                tokens, counts = tokens[counts > 0], counts[counts > 0]
        return Counts(tokens, counts, self.window, recent)


@dataclass(frozen=True)
class Repeats:
    """Where the end of the history has occurred before."""

    recent: NDArray[np.int32]
    window: int
    # For each occurrence: the place in `recent` of the token that followed it, and its length.
    followers: Indexes
    lengths: Indexes

    @classmethod
    def unmatched(cls, history: Sequence[int], window: int) -> "Repeats":
        """Only tokens added from here on count as a repeat of what came before."""
        none = np.empty(0, dtype=np.intp)
        return cls(np.array(history[-window:], dtype=np.int32), window, none, none)

    def after(self, token: int, ends_repeats: bool = False) -> "Repeats":
        matches = self.followers[:0] if ends_repeats else (self.recent == token).nonzero()[0]
        lengths = np.ones(len(matches), dtype=np.intp)
        if len(matches):
            going_on = self.recent[self.followers] == token
            lengths[matches.searchsorted(self.followers[going_on])] += self.lengths[going_on]
        leaving = int(0 < self.window == len(self.recent))
        recent = np.concatenate((self.recent[leaving:], np.array([token], dtype=np.int32)))
        followers = matches + (1 - leaving)
        return Repeats(recent, self.window, followers, np.minimum(lengths, followers))

    def extensions(self, shortest: int) -> tuple[Indexes, Indexes]:
        """For each repeat of at least this length, the token that would extend it, and its length."""
        long_enough = self.lengths >= shortest
        return self.recent[self.followers[long_enough]].astype(np.intp), self.lengths[long_enough]


@dataclass(frozen=True)
class Watch:
    """Notices strings in a text that comes as tokens' bytes."""

    wanted: tuple[bytes, ...]
    tail: bytes = b""
    found: bool = False  # whether one of them ended within the last piece

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Watch":
        return cls(tuple(string.encode(errors="surrogatepass") for string in strings if string))

    def after(self, piece: bytes) -> "Watch":
        if not self.wanted:
            return self
        text = self.tail + piece
        found = any(text.find(each, max(0, len(self.tail) - len(each) + 1)) >= 0 for each in self.wanted)
        return Watch(self.wanted, text[-max(map(len, self.wanted)) :], found)
