"""A stretch of a document, cut where its pages turn and where a cited passage begins and ends."""

import bisect
import itertools
from dataclasses import dataclass

from plimsoll.documents.document import Document
from plimsoll.documents.splitting import sentences
from plimsoll.documents.terms import Rarity, term_set

_AROUND = 1500  # characters shown on each side of a passage
_STEP = 20_000
_CLOSE_ENOUGH = 0.25  # of the claim's words, weighed by rarity


@dataclass(frozen=True)
class Piece:
    text: str
    cited: bool
    page: int | None  # if one begins here, or the excerpt does
    closest: bool  # of the sentence that best bears out the claim


@dataclass(frozen=True)
class Excerpt:
    name: str
    notices: tuple[str, ...]
    pieces: tuple[Piece, ...]
    earlier: int  # characters before it
    later: int


def excerpt(
    document: Document, start: int, end: int, claim: str = "", earlier: int = 0, later: int = 0
) -> Excerpt:
    """`claim` is what cites the passage. `earlier` and `later` count the reader's requests for more."""
    text, pages = document.text, document.page_starts
    start = min(max(start, 0), len(text))
    end = min(max(end, start), len(text))
    first = max(start - _AROUND - max(earlier, 0) * _STEP, 0)
    last = min(end + _AROUND + max(later, 0) * _STEP, len(text))
    # Whole lines, where one ends near.
    first = text.rfind("\n", max(first - 200, 0), first) + 1 or first
    last = max(text.find("\n", last, last + 200), last)
    numbers = {at: bisect.bisect_right(pages, at) for at in (first, *pages) if pages and first <= at < last}
    low, high = (start + at for at in _closest_sentence(text[start:end], claim))
    pieces = tuple(
        Piece(text[a:b], start <= a < end, numbers.get(a), low <= a < high)
        for a, b in itertools.pairwise(sorted({first, start, low, high, end, last, *numbers}))
    )
    return Excerpt(document.name, document.notices, pieces, first, len(text) - last)


def _closest_sentence(passage: str, claim: str) -> tuple[int, int]:
    """A cited part may fill several screens."""
    spans = sentences(passage) if claim else []
    held = [term_set(passage[start:end]) for start, end in spans]
    rarity, wanted = Rarity(held), term_set(claim)
    shares = [rarity.share(wanted, each) for each in held]
    return spans[shares.index(max(shares))] if max(shares, default=0) >= _CLOSE_ENOUGH else (0, 0)
