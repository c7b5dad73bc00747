"""Tokens by estimate. Asking the server would send it drafts that the user never sent, at each keystroke."""

import math
import re
from collections.abc import Iterable, Sequence

from plimsoll.core.errors import BadInput
from plimsoll.core.prompt import Prompt

# Somewhat finer than today's tokenizers cut, so that what fits by this count fits by theirs.
_PIECE = re.compile(
    r"(?:<\|turn\|>|<\|end_turn\|>)"
    r"| ?(?:[A-Z][a-z]{1,5}|[a-z]{1,7}|[A-Z]{1,2})"
    r"| ?[\u0370-\u052f]{1,2}"  # Greek and Cyrillic
    r"| ?([-=_*#.])\1{1,7}"
    r"| {2,8}"
    r"| ?[^\s0-9]"
    r"|.",
    re.DOTALL,
)
_PICTURE_TOKENS = 1000  # servers take from under a hundred to several thousand
_TAG = b"\x01\0\0\0"  # puts these ids beyond any vocabulary
_FILLER = int.from_bytes(_TAG)
_MOST_CAUTION = 4


class Counted(list[int]):
    """Callers submit the ids that they counted, and the server needs the prompt."""

    def __init__(self, ids: Iterable[int], prompt: Prompt) -> None:
        super().__init__(ids)
        self.prompt = prompt


class Estimator:
    """An id is its piece's bytes as a number, so there is no vocabulary."""

    def __init__(self) -> None:
        self.caution = 1.0  # what the usual count is multiplied by

    def encode(self, prompt: Prompt) -> Counted:
        ids, owed = [], 0.0
        for match in _PIECE.finditer(prompt.text):
            ids.append(int.from_bytes(_TAG + match[0].encode(errors="replace")))
            if (owed := owed + self.caution - 1) >= 1:
                ids += [_FILLER] * int(owed)
                owed %= 1
        return Counted(ids + [_FILLER] * _picture_tokens(prompt), prompt)

    def count(self, prompt: Prompt) -> int:
        return math.floor(usual_count(prompt.text) * self.caution) + _picture_tokens(prompt)

    def note_overflow(self, prompt: Prompt, n_ctx: int) -> bool:
        """The server found it too long. Says whether that makes the counts higher from now on."""
        if self.count(prompt) >= n_ctx:
            return False
        needed = min(1.1 * n_ctx / max(1, usual_count(prompt.text)), 2 * self.caution, _MOST_CAUTION)
        raised, self.caution = needed > self.caution, max(needed, self.caution)
        return raised


def usual_count(text: str) -> int:
    return len(_PIECE.findall(text))


def pieces_of(tokens: Sequence[int]) -> list[bytes]:
    spelled = [token.to_bytes((token.bit_length() + 7) // 8) if token > 0 else b"" for token in tokens]
    if not all(piece.startswith(_TAG) for piece in spelled):
        raise BadInput("A remote model's tokenizer is not on this computer. Give text in place of token ids.")
    return [piece.removeprefix(_TAG) for piece in spelled]


def _picture_tokens(prompt: Prompt) -> int:
    return _PICTURE_TOKENS * sum(prompt.text.count(mark) for mark in {each.mark for each in prompt.pictures})
