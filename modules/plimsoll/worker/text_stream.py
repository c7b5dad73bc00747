"""From tokens' bytes to text that is safe to show: whole characters, and no part of a stop string."""

import codecs
from collections.abc import Callable, Iterable, Iterator


class TextStream:
    """What it gives out does not depend on how the bytes were split."""

    def __init__(
        self, stop_strings: Iterable[str], may_end_after: Callable[[str], bool] | None = None
    ) -> None:
        """A stop string counts only where `may_end_after` agrees, given all the text before it."""
        self.stopped_by: str | None = None
        self.passed_over: str | None = None  # a stop string that did not count
        self._may_end_after = may_end_after
        self._given: list[str] = []
        self._stop_strings = [stop for stop in stop_strings if stop]
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def push(self, piece: bytes) -> str:
        text = self._held + self._decoder.decode(piece)
        found = [(at + len(stop), at, stop) for stop in self._stop_strings for at in _places(text, stop)]
        for _, start, stop in sorted(found):  # the first to be complete
            if not self._may_end_after or self._may_end_after("".join(self._given) + text[:start]):
                self.stopped_by, self._held = stop, ""
                return text[:start]
            self.passed_over = stop
        safe = min((_start_of_partial(text, stop) for stop in self._stop_strings), default=len(text))
        self._held = text[safe:]
        self._given.append(text[:safe])
        return text[:safe]

    def finish(self) -> str:
        """What was held back as the possible start of a stop string. An unfinished character is left out."""
        held, self._held = self._held, ""
        return held


def _places(text: str, stop: str) -> Iterator[int]:
    at = -1
    while (at := text.find(stop, at + 1)) >= 0:
        yield at


def _start_of_partial(text: str, stop: str) -> int:
    """Where the longest end of `text` that `stop` begins with starts."""
    at = text.find(stop[0], max(0, len(text) - len(stop) + 1))
    while at >= 0 and not stop.startswith(text[at:]):
        at = text.find(stop[0], at + 1)
    return at if at >= 0 else len(text)
