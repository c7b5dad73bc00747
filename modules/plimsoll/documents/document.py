"""The text of a file, as a model will read it."""

import bisect
from dataclasses import dataclass, field

_LONGEST_HEADER = 600  # characters


@dataclass(frozen=True)
class Document:
    name: str
    text: str = field(repr=False)  # lines end in "\n"; no NUL and no lone surrogate
    page_starts: tuple[int, ...] = ()  # each page's offset in `text`; empty for a format without pages
    notices: tuple[str, ...] = ()  # plain sentences on what was guessed, or could not be read

    @property
    def named_notices(self) -> list[str]:
        """For where they stand apart from the document."""
        return [f"{self.name}: {notice}" for notice in self.notices]

    @property
    def header(self) -> str:
        """A table's first line, without which its later rows are bare values. Empty for any other text."""
        if not self.name.lower().endswith((".csv", ".tsv")):
            return ""
        return self.text[: max(self.text.find("\n", 0, _LONGEST_HEADER), 0)]

    def pages(self, start: int, end: int) -> tuple[int, int] | None:
        """The first and last page of `text[start:end]`, counted from 1."""
        if not self.page_starts:
            return None
        last = max(start, end - 1)
        return bisect.bisect_right(self.page_starts, start), bisect.bisect_right(self.page_starts, last)
