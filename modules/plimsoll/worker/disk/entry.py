"""One saved state as a file: a header, its tokens, the model's own bytes, and a checksum of those."""

import mmap
import os
import secrets
import struct
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plimsoll.loaders.heavy import State
from plimsoll.worker.disk.folder import ENTRY, UNFINISHED

Tokens = NDArray[np.int32]

_MAGIC = b"PLIMKV01"
_HEADER = struct.Struct("<8sQQI")  # magic, tokens, bytes of state, checksum of the identity and the tokens
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 64
_CHUNK = 4 * 1024**2


class Damaged(Exception):
    """It is not what was written, or was written for another model."""


class Interrupted(Exception):
    """The caller had better things to do."""


@dataclass(frozen=True, eq=False)
class Entry:
    """Its file never changes. Reading raises Damaged or OSError."""

    path: Path
    tokens: Tokens
    state_bytes: int
    seed: int  # of the state's checksum, which ties it to the header

    @classmethod
    def read(cls, path: Path, identity: str) -> "Entry":
        """Only as far as the tokens."""
        with path.open("rb") as file:
            magic, count, state_bytes, checksum = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
            if magic != _MAGIC or os.fstat(file.fileno()).st_size != file_size(count, state_bytes):
                raise Damaged
            tokens = file.read(4 * count)
        if not count or checksum != _seed(identity, tokens):
            raise Damaged
        return cls(path, np.frombuffer(tokens, np.int32), state_bytes, checksum)

    @property
    def owner(self) -> str:
        return self.path.parent.name

    def shares(self, tokens: Tokens) -> int:
        """The length of the start that it has in common with them."""
        length = min(len(tokens), len(self.tokens))
        differing = np.flatnonzero(self.tokens[:length] != tokens[:length])
        return int(differing[0]) if len(differing) else length

    def state(self, interrupted: Callable[[], bool]) -> State:
        """Mapped, so that it takes only memory that the system can have back.

        It is checked by plain reads, since a bad sector under a mapping would end the process.
        """
        start, checksum = _state_start(len(self.tokens)), self.seed
        buffer = memoryview(bytearray(min(_CHUNK, self.state_bytes)))
        with self.path.open("rb") as file:
            file.seek(start)
            for done in range(0, self.state_bytes, _CHUNK):
                if interrupted():
                    raise Interrupted
                chunk = buffer[: self.state_bytes - done]
                checksum = zlib.crc32(chunk[: file.readinto(chunk)], checksum)
            if file.read() != _CHECKSUM.pack(checksum):
                raise Damaged
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        return np.frombuffer(mapped, np.uint8, self.state_bytes, start)


def file_size(tokens: int, state_bytes: int) -> int:
    return _state_start(tokens) + state_bytes + _CHECKSUM.size


def is_entry_of(path: Path, identity: str) -> bool:
    return path.suffix == ENTRY and path.name.startswith(f"{identity}-")


def write_entry(
    folder: Path, identity: str, tokens: Sequence[int], state: State, interrupted: Callable[[], bool]
) -> None:
    """Whole or not at all, and only while the folder exists. `interrupted` is asked before each chunk.

    It does not wait for the disk: the checksums find what a power cut has torn.
    """
    packed = np.array(tokens, np.int32).tobytes()
    checksum = _seed(identity, packed)
    head = _HEADER.pack(_MAGIC, len(tokens), len(state), checksum) + packed
    path = folder / f"{identity}-{secrets.token_hex(8)}{UNFINISHED}"
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(head.ljust(_state_start(len(tokens)), b"\0"))
            for done in range(0, len(state), _CHUNK):
                if interrupted() or not path.exists():
                    raise Interrupted
                chunk = state[done : done + _CHUNK].data
                checksum = zlib.crc32(chunk, checksum)
                file.write(chunk)
            file.write(_CHECKSUM.pack(checksum))
        path.rename(path.with_suffix(ENTRY))
    finally:
        path.unlink(missing_ok=True)


def _seed(identity: str, packed_tokens: bytes) -> int:
    return zlib.crc32(packed_tokens, zlib.crc32(identity.encode()))


def _state_start(tokens: int) -> int:
    return -(-(_HEADER.size + 4 * tokens) // _ALIGNMENT) * _ALIGNMENT
