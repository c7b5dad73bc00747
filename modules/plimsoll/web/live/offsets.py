"""Positions in a text. A browser counts an emoji as two, and Python as one."""

import re
from bisect import bisect_left


class Offsets:
    def __init__(self, text: str) -> None:
        self._length = len(text)
        self._wide = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", text)]
        self._wide_on_page = [position + count for count, position in enumerate(self._wide)]

    def to_page(self, position: int) -> int:
        return position + bisect_left(self._wide, position)

    def from_page(self, position: int) -> int:
        """Always within the text."""
        return max(0, min(self._length, position - bisect_left(self._wide_on_page, position)))
