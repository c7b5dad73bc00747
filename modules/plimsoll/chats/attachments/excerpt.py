"""A stretch of a document, cut where its pages turn and where a cited passage begins and ends."""

import bisect
import itertools
from dataclasses import dataclass

from plimsoll.documents.document import Document

_AROUND = 1500  # characters shown on each side of a passage
_STEP = 20_000


@dataclass(frozen=True)
class Piece:
    text: str
    cited: bool
    page: int | None  # if one begins here, or the excerpt does


@dataclass(frozen=True)
class Excerpt:
    name: str
    notices: tuple[str, ...]
    pieces: tuple[Piece, ...]
    earlier: int  # characters before it
    later: int


def excerpt(document: Document, start: int, end: int, earlier: int = 0, later: int = 0) -> Excerpt:
    """`earlier` and `later` count the times that the reader has asked for more."""
    text, pages = document.text, document.page_starts
    start = min(max(start, 0), len(text))
    end = min(max(end, start), len(text))
    first = max(start - _AROUND - max(earlier, 0) * _STEP, 0)
    last = min(end + _AROUND + max(later, 0) * _STEP, len(text))
    # Whole lines, where one ends near.
    first = text.rfind("\n", max(first - 200, 0), first) + 1 or first
    last = max(text.find("\n", last, last + 200), last)
    numbers = {at: bisect.bisect_right(pages, at) for at in (first, *pages) if pages and first <= at < last}
    cuts = sorted({first, start, end, last, *numbers})
    pieces = tuple(Piece(text[a:b], start <= a < end, numbers.get(a)) for a, b in itertools.pairwise(cuts))
    return Excerpt(document.name, document.notices, pieces, first, len(text) - last)
