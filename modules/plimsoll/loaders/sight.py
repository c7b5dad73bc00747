"""Pictures in a sequence of tokens.

A model takes a picture as blocks of cells, with ordinary tokens around them. In a sequence each cell is a
negative number made from the picture's digest, so the prefix cache tells pictures apart as it does words.
"""

import hashlib
import io
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from PIL import Image

from plimsoll.core.picture import Picture

# Models that take any size spend a token on every 800 to 1,000 pixels, and memory on each token.
_MOST_PIXELS_SEEN = 1_600_000


@dataclass(frozen=True)
class Block:
    """Cells that must be read in one step, since they may attend to each other both ways."""

    cells: int


Layout = tuple[int | Block, ...]
Size = tuple[int, int]


class Eye(Protocol):
    def lay_out(self, size: Size) -> Layout:
        """What a picture of that size becomes."""

    def read(self, seq: int, picture: Picture, block: int) -> None:
        """Appends one of the picture's blocks to a sequence. After an exception that is dropped."""


@runtime_checkable
class Seeing(Protocol):
    @property
    def eye(self) -> Eye | None: ...


def size_seen(picture: Picture) -> Size:
    scale = min(1.0, math.sqrt(_MOST_PIXELS_SEEN / (picture.width * picture.height)))
    return max(1, round(picture.width * scale)), max(1, round(picture.height * scale))


def image_seen(picture: Picture) -> Image.Image:
    with Image.open(io.BytesIO(picture.data)) as image:
        return image.convert("RGB").resize(size_seen(picture), Image.Resampling.LANCZOS)


def tokens_of(picture: Picture, layout: Layout) -> list[int]:
    tokens: list[int] = []
    blocks = 0
    for part in layout:
        if isinstance(part, Block):
            tokens += cells_of(picture, blocks, part.cells)
            blocks += 1
        else:
            tokens.append(part)
    return tokens


def cells_of(picture: Picture, block: int, count: int) -> list[int]:
    """The first is even and the others are odd, which shows where a block begins. All fit 32 bits."""
    words = struct.unpack("<8I", hashlib.sha256(f"{picture.digest} {block}".encode()).digest())
    evens = [-2 - 2 * (word % (2**30 - 1)) for word in words]
    return [evens[at % len(evens)] - bool(at) for at in range(count)]


def is_cell(token: int) -> bool:
    return token < -1  # which is END_OF_SOURCE


def block_start(tokens: Sequence[int], at: int) -> int:
    """`at`, unless that is inside a block."""
    while 0 < at < len(tokens) and _continues_block(tokens[at]):
        at -= 1
    return at


def block_length(tokens: Sequence[int]) -> int:
    """Of the one that they begin with."""
    return next((at for at in range(1, len(tokens)) if not _continues_block(tokens[at])), len(tokens))


def _continues_block(token: int) -> bool:
    return is_cell(token) and token % 2 == 1


class Positions:
    """Some models number a picture's cells by row and column, so what follows is nearer than its index."""

    def __init__(self) -> None:
        self._lags: dict[int, tuple[tuple[int, int], ...]] = {}  # from which index on, and by how much

    def of(self, seq: int, index: int) -> int:
        return index - sum(lag for start, lag in self._lags.get(seq, ()) if start <= index)

    def are_plain(self, seq: int) -> bool:
        return not self._lags.get(seq)

    def add_block(self, seq: int, start: int, cells: int, positions: int) -> None:
        if positions != cells:
            self._lags[seq] = (*self._lags.get(seq, ()), (start + cells, cells - positions))

    def cut(self, seq: int, keep: int) -> None:
        if seq in self._lags:
            self._lags[seq] = tuple(each for each in self._lags[seq] if each[0] <= keep)

    def fork(self, source: int, target: int) -> None:
        self._lags[target] = self._lags.get(source, ())
