"""The text of a file, as a model will read it."""

import bisect
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Document:
    name: str
    text: str = field(repr=False)  # lines end in "\n"; no NUL and no lone surrogate
    page_starts: tuple[int, ...] = ()  # each page's offset in `text`; empty for a format without pages
    notices: tuple[str, ...] = ()  # plain sentences on what was guessed, or could not be read

    def pages(self, start: int, end: int) -> tuple[int, int] | None:
        """The first and last page of `text[start:end]`, counted from 1."""
        if not self.page_starts:
            return None
        last = max(start, end - 1)
        return bisect.bisect_right(self.page_starts, start), bisect.bisect_right(self.page_starts, last)
