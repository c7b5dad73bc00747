"""A reply as it is written: its reasoning apart from its text, and ended if it goes round in circles."""

import re
from collections.abc import Callable
from typing import Literal

from plimsoll.core.events import Progress
from plimsoll.documents.results import Thinking, Writing
from plimsoll.prompts import pieces

Listener = Callable[[Progress | Thinking | Writing], None]

_THREE_TIMES = re.compile(r"(.{16,600}?)\1\1", re.DOTALL)
_WINDOW = 1800
_REMARK = re.compile(r'(?<=["”])\s*\n\n\s*[^\W\d]')  # after a list of quotes, a paragraph about them


class Draft:
    def __init__(
        self, parser: pieces.ReplyParser, listener: Listener, ends_loops: bool, lists_quotes: bool
    ) -> None:
        self.text = ""
        self.reasoning = ""
        self.ending: Literal["end", "loop"] | None = None  # set once the rest is of no use
        self._parser = parser
        self._listener = listener
        self._ends_loops = ends_loops
        self._lists_quotes = lists_quotes

    def add(self, text: str) -> None:
        self._take(self._parser.feed(text))

    def finish(self) -> None:
        self._take(self._parser.finish())

    def _take(self, new: list[pieces.Piece]) -> None:
        for piece in new:
            if isinstance(piece, pieces.Thought):
                self.reasoning += piece.text
                self._listener(Thinking(piece.text))
            elif isinstance(piece, pieces.Answer) and not self.ending:
                self.text += piece.text
                self._listener(Writing(piece.text))
                if self._ends_loops and (period := _period_at_end(self.text)):
                    self.text, self.ending = _without_repeats(self.text, period), "loop"
                elif self._lists_quotes and (remark := _REMARK.search(self.text)):
                    self.text, self.ending = self.text[: remark.start()], "end"


def _period_at_end(text: str) -> int:
    """The length of what it ends with three times running. A ruler or a row of zeros does not count."""
    match = _THREE_TIMES.match(text[: -_WINDOW - 1 : -1])
    return len(match[1]) if match and any(map(str.isalpha, match[1])) else 0


def _without_repeats(text: str, period: int) -> str:
    """To the end of the sentence or line in which the second round begins."""
    once = len(text) - 2 * period
    ending = re.compile(r"[.!?](?=\s)|[。！？\n]").search(text, once - 1, once + period)
    return text[: ending.end() if ending else once]
