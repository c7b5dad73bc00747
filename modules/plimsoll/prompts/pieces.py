"""What a reply is made of, as it streams. Pieces of one kind join to the whole."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Answer:
    text: str


@dataclass(frozen=True)
class CallStart:
    index: int  # from 0, in order
    name: str


@dataclass(frozen=True)
class CallArguments:
    """Part of the JSON object of the call that started last."""

    index: int
    text: str


Piece = Thought | Answer | CallStart | CallArguments


class ReplyParser(Protocol):
    """The joined pieces do not depend on how the text was split."""

    def feed(self, text: str) -> list[Piece]: ...

    def finish(self) -> list[Piece]:
        """What was held back."""


class AsWritten:
    """The parser for a raw text."""

    def feed(self, text: str) -> list[Piece]:
        return [Answer(text)]

    def finish(self) -> list[Piece]:
        return []


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str


@dataclass(frozen=True)
class Reply:
    reasoning: str = ""
    answer: str = ""
    calls: tuple[Call, ...] = ()


def join_pieces(pieces: Sequence[Piece]) -> Reply:
    arguments: defaultdict[int, list[str]] = defaultdict(list)
    for piece in pieces:
        if isinstance(piece, CallArguments):
            arguments[piece.index].append(piece.text)
    starts = [piece for piece in pieces if isinstance(piece, CallStart)]
    return Reply(
        "".join(piece.text for piece in pieces if isinstance(piece, Thought)),
        "".join(piece.text for piece in pieces if isinstance(piece, Answer)),
        tuple(Call(start.name, "".join(arguments[start.index])) for start in starts),
    )
