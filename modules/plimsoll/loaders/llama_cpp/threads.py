"""How many threads write a token. Each waits for the slowest, so one that shares its core holds up all."""

_WINDOW_SECONDS = 0.12
_MISSING_CORES = 0.4  # of those asked for, from which fewer threads are worth a try
_CLEARLY = 0.95
# Seconds of writing for which the outcome of a try stands. They double while it stays the same.
_FIRST_HOLD, _LONGEST_WITH_FEWER, _LONGEST_WITH_ALL = 1.0, 4.0, 64.0


class Threads:
    """All of them, unless they are kept waiting and fewer prove faster. Those are kept for a while."""

    def __init__(self, most: int) -> None:
        self.count = self._most = most
        self._window: list[tuple[float, float]] = []
        self._to_beat: float | None = None  # during a try, the seconds of a step with all
        self._fewer_won: bool | None = None  # the last try
        self._hold = self._seconds_left = 0.0

    def record(self, seconds: float, cpu_seconds: float) -> None:
        """Of a step with one token."""
        if self._seconds_left > 0:
            self._seconds_left -= seconds
            self.count = self.count if self._seconds_left > 0 else self._most
            return
        self._window.append((seconds, cpu_seconds))
        total, cpu = (sum(column) for column in zip(*self._window, strict=True))
        if total < _WINDOW_SECONDS:
            return
        step_seconds, self._window = total / len(self._window), []
        if self._to_beat:
            self._settle(step_seconds < self._to_beat * _CLEARLY)
        elif self._most > 1 and self._most - cpu / total > _MISSING_CORES:
            self.count, self._to_beat = self._most - max(1, self._most // 4), step_seconds
        elif self._fewer_won:
            self._fewer_won = None

    def _settle(self, fewer_won: bool) -> None:
        longest = _LONGEST_WITH_FEWER if fewer_won else _LONGEST_WITH_ALL
        self._hold = min(2 * self._hold, longest) if fewer_won == self._fewer_won else _FIRST_HOLD
        self._seconds_left, self._fewer_won, self._to_beat = self._hold, fewer_won, None
        self.count = self.count if fewer_won else self._most
