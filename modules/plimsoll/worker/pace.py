"""How much of a prompt to read in one step, so that Stop and other requests get their turn."""

_TARGET_SECONDS = 0.5
_FIRST_CHUNK = 8


class Pace:
    """Chunks are powers of two, so that small changes in speed rarely change how a prompt is split."""

    def __init__(self, largest: int) -> None:
        self._largest = largest
        self.chunk = min(_FIRST_CHUNK, largest)

    def record(self, tokens: int, seconds: float) -> None:
        if seconds > _TARGET_SECONDS * 1.2:
            while self.chunk > 2 and self.chunk * seconds / tokens > _TARGET_SECONDS:
                self.chunk //= 2
        elif tokens >= self.chunk:
            # A cost that is fixed for each step makes small chunks look slow, so this errs on the safe side.
            while self.chunk < self._largest and 2 * self.chunk * seconds / tokens <= _TARGET_SECONDS:
                self.chunk = min(2 * self.chunk, self._largest)
