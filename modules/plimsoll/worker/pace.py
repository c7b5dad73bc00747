"""How much of a prompt to read in one step, so that Stop and other requests get their turn."""

_TARGET_SECONDS = 0.5
_FIRST_CHUNK = 8
# Every step passes over all the weights. A chunk may take this many times that, so that it is not all cost.
_PASSES = 8


class Pace:
    """Chunks are powers of two, so that small changes in speed rarely change how a prompt is split."""

    def __init__(self, largest: int, smallest: int = 2) -> None:
        self._largest = largest
        self._smallest = min(smallest, largest)
        self._pass_seconds: float | None = None
        self.chunk = min(max(_FIRST_CHUNK, smallest), largest)

    def record_pass(self, seconds: float) -> None:
        """Of a step that read no prompt. One slow step must not lengthen the chunks, so it rises slowly."""
        self._pass_seconds = min(seconds, 1.1 * (self._pass_seconds or seconds))

    def record(self, tokens: int, seconds: float) -> None:
        target = max(_TARGET_SECONDS, _PASSES * (self._pass_seconds or 0))
        if seconds > target * 1.2:
            while self.chunk > self._smallest and self.chunk * seconds / tokens > target:
                self.chunk = max(self.chunk // 2, self._smallest)
        elif tokens >= self.chunk:
            # The pass over the weights makes small chunks look slow, so this errs on the safe side.
            while self.chunk < self._largest and 2 * self.chunk * seconds / tokens <= target:
                self.chunk = min(2 * self.chunk, self._largest)
