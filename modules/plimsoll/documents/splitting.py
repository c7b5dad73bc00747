"""Cuts a text into overlapping pieces that each fit, at the best boundary in reach."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Span

_HEADING = (
    r"(?:#{1,6} +\S|(?i:chapter|section|article|appendix|kapitel|artikel|chapitre|cap[ií]tulo|глава) +"
    r"(?:\d+|[IVXLC]+)\b|第[ \d一二三四五六七八九十百]+[章条節节回]|제 ?\d+ ?[장조절])"
)
_CLOSERS = "\"'”’»)\\]」』）"
# A stop before a small letter, or after an initial or a title, ends no sentence.
_SENTENCE_END = (
    rf"(?<!\b[A-Z])(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!\bMrs)[.!?…][{_CLOSERS}]*\s+(?![\sa-z])"
    rf"|[。！？｡।؟።။។][{_CLOSERS}]*\s*"
)
_PARAGRAPH_END = r"\n[^\S\n]*\n\s*|\f\s*"
# Best first, each with the share of the room that a piece must fill for a cut there to be worth it.
_BOUNDARIES = (
    (re.compile(rf"\n(?=[ \t]{{0,8}}{_HEADING})"), 0.6),
    (re.compile(_PARAGRAPH_END), 0.7),
    (re.compile(_SENTENCE_END), 0.5),
    (re.compile(r"\n"), 0.5),
    (re.compile(r"[,;:]\s+|[、，；：]"), 0.5),
    (re.compile(r"[\s\u200b]+"), 0.5),
)
_HEADING_LINE = re.compile(rf"^[ \t]{{0,8}}{_HEADING}[^\n]{{0,80}}$", re.MULTILINE)
_SENTENCE_BREAK = re.compile(rf"{_PARAGRAPH_END}|{_SENTENCE_END}|\n(?=[ \t]{{0,8}}(?:[-*•|#]|\d+[.)]) )")
_LONGEST_SENTENCE = 400
_LONGEST_WRAPPED = 2000
_OVERLAP = 0.08
_MOST_CHARACTERS_PER_TOKEN = 32


class NoRoom(PlimsollError):
    """Not even one character fits."""


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    tokens: int


def split(text: str, count: Callable[[str], int], room: int, overlap: float = _OVERLAP) -> Iterator[Piece]:
    """`count(piece) <= room` for each. It is asked a few times a piece, and need not add up or even grow."""
    start = covered = 0
    reach = max(room, 1) * 4
    while covered < len(text):
        piece = _longest(text, start, covered, reach, count, room)
        if not piece and start < covered:
            start = covered  # without the overlap
            continue
        if not piece:
            raise NoRoom("Not even one character of the text fits beside the instruction.")
        yield piece
        length = piece.end - piece.start
        reach = min(length * room // max(piece.tokens, 1), room * _MOST_CHARACTERS_PER_TOKEN) + 1
        start, covered = _overlap_start(text, piece.end - int(length * overlap), piece.end), piece.end


def _longest(
    text: str, start: int, covered: int, reach: int, count: Callable[[str], int], room: int
) -> Piece | None:
    """A piece from `start` that ends after `covered`. `reach` is a guess at how many characters fit."""
    limit, may_grow = max(start + reach, covered + 1), True
    while limit > covered:
        end = len(text) if limit >= len(text) else _cut(text, start, covered, limit)
        tokens = count(text[start:end])
        fitting = min((end - start) * room // max(tokens, 1), room * _MOST_CHARACTERS_PER_TOKEN)
        if tokens > room:
            limit = min(end - 1, start + max(int(fitting * 0.98), 1))
        elif may_grow and end < len(text) and fitting > 1.15 * (limit - start):
            limit = start + fitting
        else:
            return Piece(start, end, tokens)
        may_grow = False
    return None


def _cut(text: str, start: int, covered: int, limit: int) -> int:
    for boundary, least in _BOUNDARIES:
        earliest = max(start + int((limit - start) * least), covered)
        # A little past the limit, where a boundary may have to look.
        ends = [match.end() for match in boundary.finditer(text, earliest, limit + 40)]
        if within := [end for end in ends if end <= limit]:
            return within[-1]
    whole = (end for end in range(limit, max(covered, limit - 16), -1) if not _is_joined(text, end))
    return next(whole, limit)


def _is_joined(text: str, at: int) -> bool:
    """Whether a cut would part a letter from its accent, or an emoji from its other half."""
    return unicodedata.category(text[at]).startswith("M") or "\u200d" in text[at - 1 : at + 1]


def _overlap_start(text: str, earliest: int, end: int) -> int:
    for boundary in (_SENTENCE_BREAK, *(pattern for pattern, _ in _BOUNDARIES[3:])):
        match = boundary.search(text, earliest, end)
        if match and text[match.end() : end].strip():
            return match.end()
    return next((at for at in range(earliest, end) if not _is_joined(text, at)), end)


def sentences(text: str) -> list[Span]:
    """Without the space around them. Text without sentences, such as a table, goes by its lines."""
    spans = []
    start = 0
    for end in [*(match.end() for match in _SENTENCE_BREAK.finditer(text)), len(text)]:
        for line in _short_spans(text, start, end):
            piece = text[line.start : line.end]
            if stripped := piece.strip():
                first = line.start + len(piece) - len(piece.lstrip())
                spans.append(Span(first, first + len(stripped)))
        start = end
    return spans


def _short_spans(text: str, start: int, end: int) -> Iterator[Span]:
    if end - start <= _LONGEST_SENTENCE:
        yield Span(start, end)
        return
    long = text[start:end]
    if len(long) <= _LONGEST_WRAPPED and long.rstrip().rstrip(_CLOSERS).endswith(tuple(".!?:;。")):
        long = long.replace("\n", " ")  # prose, whose lines end anywhere
    for line in long.splitlines(keepends=True):
        for piece in split(line, len, _LONGEST_SENTENCE, overlap=0):
            yield Span(start + piece.start, start + piece.end)
        start += len(line)


def headings(text: str) -> list[Span]:
    return [Span(*match.span()) for match in _HEADING_LINE.finditer(text)]
