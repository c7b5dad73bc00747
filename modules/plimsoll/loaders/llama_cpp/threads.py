"""How many threads write a token. Each waits for the slowest, so one that shares its core holds up all."""

_WINDOW_SECONDS, _WINDOW_STEPS = 0.1, 4
_MISSING_CORES = 0.4  # of those asked for, from which fewer threads are worth a try
_CLEARLY = 0.95
# In windows.
_HOLD, _FIRST_PAUSE, _LONGEST_PAUSE = 20, 20, 640


class Threads:
    """All of them, unless they are kept waiting and fewer prove faster. Those are kept for a while."""

    def __init__(self, most: int) -> None:
        self.count = self._most = most
        self._window: list[tuple[float, float]] = []
        self._to_beat: float | None = None  # during a try, the seconds of a step with all
        self._windows_left = 0  # before the next change
        self._pause = _FIRST_PAUSE

    def record(self, seconds: float, cpu_seconds: float) -> None:
        """Of a step with one token."""
        self._window.append((seconds, cpu_seconds))
        total, cpu = (sum(column) for column in zip(*self._window, strict=True))
        if total >= _WINDOW_SECONDS and len(self._window) >= _WINDOW_STEPS:
            self._decide(total / len(self._window), self.count - cpu / total)
            self._window = []

    def _decide(self, step_seconds: float, missing_cores: float) -> None:
        if self._to_beat:
            if step_seconds < self._to_beat * _CLEARLY:
                self._windows_left, self._pause = _HOLD, _FIRST_PAUSE
            else:
                self.count, self._windows_left = self._most, self._pause
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            self._to_beat = None
        elif self._windows_left:
            self._windows_left -= 1
        elif self.count < self._most:
            self.count = self._most
        elif missing_cores > _MISSING_CORES and self._most > 1:
            self.count, self._to_beat = self._most - max(1, self._most // 4), step_seconds
