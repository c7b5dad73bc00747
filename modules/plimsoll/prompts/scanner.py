"""Reading text that is still being written.

A reader is a generator that yields whenever it must wait for more. It never decides on part of a marker, so
what it finds does not depend on how the text was split.
"""

import re
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

_T = TypeVar("_T")
Reading = Generator[None, None, _T]


class Scanner:
    def __init__(self) -> None:
        self.text = ""
        self.position = 0  # a reader may set it back
        self.ended = False

    def peek(self) -> Reading[str]:
        """The next character, or nothing at the end."""
        while self.position == len(self.text) and not self.ended:
            yield
        return self.text[self.position : self.position + 1]

    def take(self, *options: str) -> Reading[str | None]:
        """Passes the first of the options that comes next."""
        for option in filter(None, options):
            while not self.ended and self._may_become(option, self.position):
                yield
            if self.text.startswith(option, self.position):
                self.position += len(option)
                return option
        return None

    def take_while(self, belongs: Callable[[str], object]) -> Reading[str]:
        start = self.position
        while (character := (yield from self.peek())) and belongs(character):
            self.position += 1
        return self.text[start : self.position]

    def take_space(self) -> Reading[str]:
        return (yield from self.take_while(str.isspace))

    def take_after_space(self, *options: str) -> Reading[str | None]:
        """Passes the white space only if one of the options follows it."""
        start = self.position
        yield from self.take_space()
        found = yield from self.take(*(option.strip() for option in options))
        if found is None:
            self.position = start
        return found

    def pass_until(self, markers: Sequence[str], write: Callable[[str], object]) -> Reading[str | None]:
        """Writes what comes before the next marker, and passes that too. None if the text ends first."""
        markers = sorted(filter(None, markers), key=len, reverse=True)
        pattern = re.compile("|".join(map(re.escape, markers)) or "(?!)")
        while True:
            undecided = self._undecided_from(markers)
            found = pattern.search(self.text, self.position)
            if found and found.start() < undecided:
                write(self.text[self.position : found.start()])
                self.position = found.end()
                return found.group()
            write(self.text[self.position : undecided])
            self.position = undecided
            if self.ended:
                return None
            yield

    def _undecided_from(self, longest_first: Sequence[str]) -> int:
        if longest_first and not self.ended:
            for start in range(max(self.position, len(self.text) - len(longest_first[0])), len(self.text)):
                if any(self._may_become(marker, start) for marker in longest_first):
                    return start
        return len(self.text)

    def _may_become(self, marker: str, start: int) -> bool:
        return len(self.text) - start < len(marker) and marker.startswith(self.text[start:])
