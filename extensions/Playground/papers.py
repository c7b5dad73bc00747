"""The desk's texts, each in a file of its own, and their earlier states."""

import os
import threading
from collections import defaultdict, deque
from pathlib import Path

from plimsoll.extension import Problem

_UNDO_STEPS = 50
_SLIP = 80  # a change that takes away more characters than this can be undone, as can a stale tab's


class Papers:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.RLock()
        self._earlier: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_UNDO_STEPS))

    def read(self, name: str) -> str:
        path = self._folder / f"{name}.txt"
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def write(self, name: str, text: str) -> None:
        with self._lock:
            if _taken_away(old := self.read(name), text) > _SLIP:
                self.mark(name, old)
            self._store(name, text)

    def mark(self, name: str, text: str) -> None:
        """Undo will come back to this."""
        with self._lock:
            self._earlier[name].append(text)

    def undo(self, name: str, present: str) -> str:
        with self._lock:
            while self._earlier[name]:
                if (text := self._earlier[name].pop()) != present:
                    self._store(name, text)
                    return text
        raise Problem("There is nothing to undo.")

    def _store(self, name: str, text: str) -> None:
        path = self._folder / f"{name}.txt"
        try:
            with path.with_suffix(".new").open("w", encoding="utf-8", errors="replace") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            path.with_suffix(".new").replace(path)
        except OSError as error:
            raise Problem(
                f"Could not save {path}: {error.strerror}. The text is still on the page."
            ) from None


def _taken_away(old: str, new: str) -> int:
    start = _shared_start(old, new)
    return len(old) - start - _shared_start(old[start:][::-1], new[start:][::-1])


def _shared_start(one: str, other: str) -> int:
    places = range(min(len(one), len(other)))
    return next((place for place in places if one[place] != other[place]), len(places))
