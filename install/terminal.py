"""Shows progress on standard error: one live line on a terminal, a line for each step elsewhere."""

import os
import re
import sys
import threading
from contextlib import suppress

_CLEAR_LINE = "\r\x1b[K"


class Terminal:
    def __init__(self, *, live: bool) -> None:
        self._live = live and os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._progress: dict[str, str] = {}
        self._writing = threading.Lock()

    def progress(self, task: str, message: str) -> None:
        with self._writing:
            if not self._live:
                message = _coarse(message)
                if self._progress.get(task) != message:
                    _write(f"{message}\n")
            self._progress[task] = message
            self._redraw()

    def finish(self, task: str, message: str = "") -> None:
        with self._writing:
            self._progress.pop(task, None)
            self._redraw(above=message)

    def say(self, message: str) -> None:
        with self._writing:
            self._redraw(above=message)

    def clear(self) -> None:
        with self._writing:
            self._progress.clear()
            self._redraw()

    def _redraw(self, above: str = "") -> None:
        text = f"{above}\n" if above else ""
        if self._live:
            width = 80
            with suppress(OSError):
                width = os.get_terminal_size(2).columns or width
            text = _CLEAR_LINE + text + " | ".join(self._progress.values())[: width - 1]
        _write(text)


def _coarse(message: str) -> str:
    """Without the detail, but for each fifth of a compile, so that a log stays short."""
    doing, _, detail = message.partition(" (")
    percent = re.fullmatch(r"(\d+)%\)", detail)
    fifths = int(percent[1]) // 20 if percent else 0
    return f"{doing} ({fifths * 20}%)" if fifths else doing


def _write(text: str) -> None:
    with suppress(OSError):  # a closed terminal is no reason to fail an installation
        sys.stderr.write(text)
        sys.stderr.flush()
