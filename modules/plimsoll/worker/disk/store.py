"""One model's entries in the folder: which there are, and writing another while the model is idle."""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from plimsoll.loaders.heavy import State
from plimsoll.worker.disk.entry import Damaged, Entry, Interrupted, file_size, is_entry_of, write_entry
from plimsoll.worker.disk.folder import StateFolder, has_many_conversations

# One of the API's entries is an earlier turn of a new one, if that starts with this much of it.
_SAME_CONVERSATION = 3 / 4


class Store:
    """For the worker's thread. No trouble with the disk gets past it: the state is then just not there."""

    def __init__(self, folder: StateFolder, identity: str) -> None:
        self._folder = folder
        self._identity = identity
        self._known: dict[Path, Entry] = {}
        self._unusable: set[Path] = set()  # those that could not even be removed
        self._writer: threading.Thread | None = None
        self._may_write = threading.Event()
        self._abandoned = False

    @property
    def writing(self) -> bool:
        return bool(self._writer and self._writer.is_alive())

    def entries(self) -> list[Entry]:
        """The least recently used first."""
        known, self._known = self._known, {}
        for path in (file.path for file in self._folder.files()):
            if is_entry_of(path, self._identity) and path not in self._unusable:
                try:
                    self._known[path] = known.get(path) or Entry.read(path, self._identity)
                except (Damaged, OSError):
                    self.discard(path)
        return list(self._known.values())

    def read(self, entry: Entry, interrupted: Callable[[], bool]) -> State | None:
        """Raises Interrupted."""
        try:
            state = entry.state(interrupted)
        except (Damaged, OSError):
            self.discard(entry.path)
            return None
        with contextlib.suppress(OSError):
            os.utime(entry.path)
        return state

    def discard(self, path: Path) -> None:
        try:
            path.unlink(missing_ok=True)
        except OSError:
            self._unusable.add(path)

    def has_room(self, owner: str, size: int) -> bool:
        return os.access(self._folder.path / owner, os.W_OK) and size <= self._folder.capacity()

    def start_writing(self, owner: str, tokens: Sequence[int], state: State) -> None:
        """Only when it is not `writing`."""
        new = np.array(tokens, np.int32)
        part = _SAME_CONVERSATION if has_many_conversations(owner) else 0
        own = (entry for entry in self.entries() if entry.owner == owner)
        older = [entry.path for entry in own if entry.shares(new) >= part * len(entry.tokens)]
        self._abandoned = False
        self._writer = threading.Thread(target=self._write, args=[owner, tokens, state, older], daemon=True)
        self._writer.start()

    def pause(self) -> None:
        """The model has work, and needs every core."""
        self._may_write.clear()

    def resume(self) -> None:
        self._may_write.set()

    def finish_writing(self, timeout: float | None = None) -> None:
        self.resume()
        if self._writer:
            self._writer.join(timeout)

    def abandon_writing(self) -> None:
        """Soon gives back the memory of the copy."""
        self._abandoned = True
        self.resume()

    def _interrupted(self) -> bool:
        while not (self._abandoned or self._may_write.wait(1)):
            continue
        return self._abandoned

    def _write(self, owner: str, tokens: Sequence[int], state: State, older: list[Path]) -> None:
        folder, size = self._folder, file_size(len(tokens), len(state))
        with contextlib.suppress(OSError, Interrupted):
            if self._interrupted() or not self.has_room(owner, size):
                return
            if folder.used() + size > folder.capacity():  # then they go first, rather than another's
                _unlink(older)
            folder.trim(folder.capacity() - size)
            write_entry(folder.path / owner, self._identity, tokens, state, self._interrupted)
            _unlink(older)
            folder.trim(folder.capacity())  # the limit may have fallen, or another worker written


def _unlink(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
