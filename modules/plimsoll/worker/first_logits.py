"""The logits that followed the last few prompts."""

from collections import deque
from collections.abc import Sequence

from plimsoll.loaders.heavy import ArrayLogits, Logits

_KEPT = 8


class FirstLogits:
    """With them a prompt that is asked again needs no step for its first token, and gives the same text."""

    def __init__(self) -> None:
        self._kept: deque[tuple[Sequence[int], Logits]] = deque(maxlen=_KEPT)

    def after(self, prompt: list[int]) -> Logits | None:
        return next((logits for known, logits in reversed(self._kept) if known == prompt), None)

    def keep(self, prompt: list[int], logits: Logits) -> None:
        self._kept.append((prompt.copy(), ArrayLogits(logits.all())))

    def clear(self) -> None:
        self._kept.clear()
