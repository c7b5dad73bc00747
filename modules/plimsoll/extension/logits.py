"""What a logits processor is given, in the model's process."""

from collections.abc import Iterable
from typing import Protocol, Self


class Tokens(tuple[int, ...]):
    """The prompt's ids, and then those of the reply so far."""

    reply_start: int

    def __new__(cls, tokens: Iterable[int], reply_start: int = 0) -> Self:
        made = super().__new__(cls, tokens)
        made.reply_start = reply_start
        return made

    @property
    def reply(self) -> tuple[int, ...]:
        return self[self.reply_start :]


class Tokenizer(Protocol):
    @property
    def size(self) -> int:
        """The length of a row of logits."""

    @property
    def end_ids(self) -> frozenset[int]:
        """Every token that ends a reply."""

    def encode(self, text: str) -> list[int]:
        """Adds no start token. Markers in the text become their tokens."""

    def decode(self, tokens: Iterable[int]) -> str:
        """Their pieces, joined."""

    def piece(self, token: int) -> bytes:
        """What it adds in the middle of a text: perhaps part of a character; nothing if a control token."""
