"""Undo and redo."""

from typing import NamedTuple

from plimsoll.notebook.writing import Writing

_MOST_STEPS = 200
_MOST_CHARACTERS = 20_000_000


class Step(NamedTuple):
    writing: Writing
    continued_at: int | None = None  # if a continuation made it from the step before


class History:
    def __init__(self, first: Writing) -> None:
        self._steps = [Step(first)]
        self._position = 0

    def step(self, offset: int = 0) -> Step | None:
        """0 is the present one, -1 what Undo gives, and 1 what Redo gives."""
        index = self._position + offset
        return self._steps[index] if 0 <= index < len(self._steps) else None

    def move(self, offset: int) -> None:
        self._position += offset

    def add(self, step: Step, in_place: bool = False) -> None:
        steps = [*self._steps[: self._position + (not in_place)], step][-_MOST_STEPS:]
        while len(steps) > 2 and sum(len(each.writing.text) for each in steps) > _MOST_CHARACTERS:
            del steps[0]
        self._steps, self._position = steps, len(steps) - 1
