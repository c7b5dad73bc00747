"""Keeping a marker such as <|im_end|> plain text when a message contains it.

A template may trim, split or quote a message, so its place in the prompt cannot be worked out afterwards.
Each marker in it is therefore swapped for a placeholder before rendering, and back after.
"""

import bisect
import re
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

from plimsoll.core.prompt import Span

_TAG_DIGITS = 16
_INDEX_DIGITS = 6


class Markers:
    """Finds markers in text. A regular expression of thousands of them would try each one at every "<"."""

    def __init__(self, markers: frozenset[str]) -> None:
        self._markers = frozenset(marker for marker in markers if marker.strip())
        self._sorted = sorted(self._markers)
        self._lengths = sorted({len(marker) for marker in self._markers}, reverse=True)
        openings = {re.escape(marker[0]) for marker in self._markers}
        self._opening = re.compile("|".join(openings) or "(?!)")

    def find(self, text: str) -> Iterator[Span]:
        """Also the start of a marker at the very end, which whatever is put next could complete."""
        position, trimmed_end = 0, len(text.rstrip())
        while opening := self._opening.search(text, position):
            start = opening.start()
            end = self._marker_end(text, start) or self._unfinished_end(text, start, trimmed_end)
            if end:
                yield Span(start, end)
            position = end or start + 1

    def _marker_end(self, text: str, start: int) -> int | None:
        for length in self._lengths:
            if (piece := text[start : start + length]) in self._markers:
                return start + len(piece)
        return None

    def _unfinished_end(self, text: str, start: int, end: int) -> int | None:
        if not 0 < end - start < self._lengths[0]:
            return None
        nearest = bisect.bisect_left(self._sorted, text[start:end])
        return (
            end if nearest < len(self._sorted) and self._sorted[nearest].startswith(text[start:end]) else None
        )


class Placeholders:
    """The swaps of one rendering."""

    def __init__(self) -> None:
        # Digits come through tojson, repr and changes of case as they are; random ones occur nowhere else.
        self._tag = f"{secrets.randbelow(10**_TAG_DIGITS):0{_TAG_DIGITS}}"
        self._placeholders: dict[str, str] = {}

    def hide(self, value: Any, markers: Markers) -> Any:
        """A copy of a JSON value, with the markers in all of its strings swapped."""
        if isinstance(value, str):
            return self._hide_in_text(value, markers)
        if isinstance(value, Mapping):
            return {self.hide(key, markers): self.hide(item, markers) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide(item, markers) for item in value]
        return value

    def restore(self, text: str) -> tuple[str, tuple[Span, ...]]:
        """The text with its markers back, and where they are."""
        originals = {placeholder: marker for marker, placeholder in self._placeholders.items()}
        first, *tagged = text.split(self._tag)
        pieces, spans, position = [first], [], len(first)
        for piece in (self._tag + rest for rest in tagged):
            placeholder = piece[: _TAG_DIGITS + _INDEX_DIGITS]
            if marker := originals.get(placeholder):
                spans.append(Span(position, position + len(marker)))
                piece = marker + piece.removeprefix(placeholder)
            pieces.append(piece)
            position += len(piece)
        return "".join(pieces), tuple(spans)

    def _hide_in_text(self, text: str, markers: Markers) -> str:
        pieces, position = [], 0
        for start, end in markers.find(text):
            unused = f"{self._tag}{len(self._placeholders):0{_INDEX_DIGITS}}"
            pieces += [text[position:start], self._placeholders.setdefault(text[start:end], unused)]
            position = end
        return "".join([*pieces, text[position:]])
