"""Reads a GGUF file's metadata and tensor table, without its vocabulary or its weights."""

import contextlib
import math
import os
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple

from plimsoll.catalog.quants import TENSOR_BLOCKS

Scalar = int | float | bool | str
Value = Scalar | tuple[Scalar, ...]

MAGIC = b"GGUF"
LONGEST_KEPT_ARRAY = 1024  # room for a figure per layer, but not for a vocabulary

_STRING, _ARRAY = 8, 9
_NUMBER_CODES: Final[Mapping[int, str]] = dict(zip([*range(8), 10, 11, 12], "BbHhIif?Qqd", strict=True))
_LENGTH = struct.Struct("<Q")
_WINDOW = 64 * 1024
_MOST_ENTRIES = 100_000
_MOST_ARRAY_STRINGS = 4_000_000
_LONGEST_NAME = 1024
_LONGEST_TEXT = 64 * 1024**2
_LONGEST_HEADER = 256 * 1024**2


class BadHeader(ValueError):
    """Its message completes the sentence "The file ..."."""


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    ggml_type: int
    offset: int  # from the start of the weights

    @property
    def size_bytes(self) -> int:
        """0 for a type that this llama.cpp does not have."""
        weights, size = TENSOR_BLOCKS.get(self.ggml_type, (1, 0))
        return math.prod(self.shape) // weights * size


@dataclass(frozen=True)
class GgufHeader:
    metadata: Mapping[str, Value]  # without arrays longer than LONGEST_KEPT_ARRAY
    tensors: tuple[Tensor, ...]
    whole_size: int  # the least that the file must measure to hold every tensor


def read_header(path: Path) -> GgufHeader:
    """Raises BadHeader or OSError."""
    with path.open("rb", buffering=0) as file:
        # A wrong leap leaves the entries out of step with their count, which the tensor table then shows.
        with contextlib.suppress(BadHeader):
            header = _Parser(_Cursor(file.fileno()), leap=True).parse()
            if any(tensor.offset == 0 for tensor in header.tensors):
                return header
        return _Parser(_Cursor(file.fileno()), leap=False).parse()


class _Cursor:
    """Reads rather than maps: a mapped file that shrinks would end the process with SIGBUS."""

    def __init__(self, descriptor: int) -> None:
        self.position = 0
        self._descriptor = descriptor
        self._size = os.fstat(descriptor).st_size
        self._window = b""
        self._window_start = 0

    def peek(self, position: int, count: int) -> bytes:
        return os.pread(self._descriptor, count, position)

    def skip(self, count: int) -> None:
        self.position += count
        if self.position > self._size:
            raise BadHeader("is cut off inside its header")
        if self.position > _LONGEST_HEADER:
            raise BadHeader("has a damaged header")

    def take(self, count: int) -> bytes:
        start = self.position
        self.skip(count)
        if self.position > self._window_start + len(self._window):
            self._window, self._window_start = self.peek(start, max(count, _WINDOW)), start
            if len(self._window) < count:
                raise BadHeader("is cut off inside its header")
        return self._window[start - self._window_start : self.position - self._window_start]

    def number(self, size: int, most: int) -> int:
        value = int.from_bytes(self.take(size), "little")
        if value > most:
            raise BadHeader("has a damaged header")
        return value

    def text(self, longest: int) -> str:
        return self.take(self.number(8, longest)).decode(errors="replace")


class _Parser:
    def __init__(self, cursor: _Cursor, leap: bool) -> None:
        self._cursor = cursor
        self._leap = leap

    def parse(self) -> GgufHeader:
        cursor = self._cursor
        self._check_version()
        tensor_count, entry_count = cursor.number(8, _MOST_ENTRIES), cursor.number(8, _MOST_ENTRIES)
        metadata = {}
        for _ in range(entry_count):
            key, kind = cursor.text(_LONGEST_NAME), cursor.number(4, 12)
            value = self._array() if kind == _ARRAY else self._scalars(kind, 1)[0]
            if value is not None:
                metadata[key] = value
        tensors = tuple(self._tensor() for _ in range(tensor_count))
        alignment = metadata.get("general.alignment", 32)
        if not isinstance(alignment, int) or alignment < 1:
            raise BadHeader("has a damaged header")
        weights_start = cursor.position + -cursor.position % alignment
        ends = (weights_start + tensor.offset + tensor.size_bytes for tensor in tensors)
        return GgufHeader(metadata, tensors, max(ends, default=cursor.position))

    def _check_version(self) -> None:
        if self._cursor.take(4) != MAGIC:
            raise BadHeader("is not a GGUF file")
        version = self._cursor.number(4, 2**32)
        if version in (2 << 24, 3 << 24):
            raise BadHeader("was made for big-endian computers")
        if version not in (2, 3):
            raise BadHeader(f"is in GGUF version {version}, which llama.cpp does not read")

    def _tensor(self) -> Tensor:
        name, rank = self._cursor.text(_LONGEST_NAME), self._cursor.number(4, 4)
        *shape, ggml_type, offset = struct.unpack(f"<{rank}QIQ", self._cursor.take(8 * rank + 12))
        if not name or ggml_type > 1024:
            raise BadHeader("has a damaged header")
        return Tensor(name, tuple(shape), ggml_type, offset)

    def _scalars(self, kind: int, count: int) -> tuple[Scalar, ...]:
        if kind == _STRING:
            return tuple(self._cursor.text(_LONGEST_TEXT) for _ in range(count))
        layout = f"<{count}{_NUMBER_CODES[kind]}"
        return struct.unpack(layout, self._cursor.take(struct.calcsize(layout)))

    def _array(self) -> tuple[Scalar, ...] | None:
        kind = self._cursor.number(4, 12)
        count = self._cursor.number(8, _MOST_ARRAY_STRINGS if kind == _STRING else _LONGEST_HEADER)
        if kind == _ARRAY:
            raise BadHeader("has nested arrays, which llama.cpp does not read")
        if count <= LONGEST_KEPT_ARRAY:
            return self._scalars(kind, count)
        if kind != _STRING:
            self._cursor.skip(count * struct.calcsize(f"<{_NUMBER_CODES[kind]}"))
        elif not (self._leap and self._leap_to_next_tokenizer_key(count)):
            self._step_over_strings(count)
        return None

    def _leap_to_next_tokenizer_key(self, count: int) -> bool:
        """An array does not record its size in bytes, and stepping over 150,000 words is slow.

        The key after a vocabulary nearly always begins in the same way, so search for that.
        """
        prefix = b"tokenizer.ggml."
        earliest = self._cursor.position + 8 * count
        for start in range(earliest, earliest + 32 * count, _WINDOW):
            found = self._cursor.peek(start, _WINDOW + len(prefix)).find(prefix)
            if found >= 0:
                self._cursor.skip(start + found - 8 - self._cursor.position)
                return True
        return False

    def _step_over_strings(self, count: int) -> None:
        while count:
            window, offset = self._cursor.peek(self._cursor.position, _WINDOW), 0
            last = len(window) - 8
            if last < 0:
                raise BadHeader("is cut off inside its header")
            while count and offset <= last:
                offset += 8 + _LENGTH.unpack_from(window, offset)[0]
                count -= 1
            self._cursor.skip(offset)
