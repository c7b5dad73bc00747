"""Which cells of a shared pool hold each sequence's tokens."""

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.int64]

# A scattered sequence that grows this often without forking is no beam, so moving it will pay.
_PATIENCE = 32
_ROOM_TO_GROW = 64


class CellTable:
    """A cell holds one token, and forks share cells. Attention can read a sequence in place when its cells
    are one run, and must gather them otherwise, so runs are kept whole where there is room."""

    def __init__(self, capacity: int) -> None:
        self._holders = np.zeros(capacity, np.int32)
        self._cells: dict[int, Cells] = {}
        self._scattered_steps: dict[int, int] = {}

    @property
    def capacity(self) -> int:
        return len(self._holders)

    def cells(self, seq: int) -> Cells:
        """Never changed in place."""
        return self._cells[seq] if seq in self._cells else np.empty(0, np.int64)

    def extend(self, seq: int, count: int) -> Cells:
        """Returns the new cells. The pool grows if it is full."""
        held = self.cells(seq)
        start = int(held[-1]) + 1 if len(held) else self._start_of_room(count)
        if start is not None and start + count <= self.capacity and not self._taken(start, count):
            new = np.arange(start, start + count)
        else:
            new = self._highest_free(count)
        self._holders[new] = 1
        self._cells[seq] = np.concatenate([held, new])
        return new

    def tidy(self, seq: int) -> tuple[Cells, Cells] | None:
        """Now and then makes a scattered sequence one run. Gives its old cells and new, to be copied."""
        old = self.cells(seq)
        self._scattered_steps[seq] = 0 if is_run(old) else self._scattered_steps.get(seq, 0) + 1
        if self._scattered_steps[seq] < _PATIENCE:
            return None
        self._scattered_steps[seq] = 0
        self._holders[old] -= 1
        start = self._start_of_room(len(old) + _ROOM_TO_GROW)
        self._cells[seq] = old if start is None else np.arange(start, start + len(old))
        self._holders[self._cells[seq]] += 1
        return None if start is None else (old, self._cells[seq])

    def cut(self, seq: int, keep: int) -> None:
        held = self.cells(seq)
        self._holders[held[keep:]] -= 1
        self._cells[seq] = held[:keep]

    def fork(self, source: int, target: int) -> None:
        self._cells[target] = self.cells(source)
        self._holders[self._cells[target]] += 1
        self._scattered_steps[source] = self._scattered_steps[target] = 0

    def _taken(self, start: int, count: int) -> bool:
        return bool(self._holders[start] if count == 1 else self._holders[start : start + count].any())

    def _start_of_room(self, count: int) -> int | None:
        """In the largest gap, leaving as much room for the run before it to grow as for this one."""
        edges = np.flatnonzero(np.diff(self._holders == 0, prepend=False, append=False))
        starts, sizes = edges[::2], edges[1::2] - edges[::2]
        if not len(sizes) or sizes.max() < count:
            return None
        start, size = int(starts[sizes.argmax()]), int(sizes.max())
        return start + (size - count) // 2 if start else 0

    def _highest_free(self, count: int) -> Cells:
        """Runs grow upwards, so the top of the pool is least in their way."""
        free = np.flatnonzero(self._holders == 0)
        if len(free) >= count:
            return free[-count:]
        self._holders = np.pad(self._holders, (0, max(count, self.capacity // 4)))
        return self._highest_free(count)


def is_run(cells: Cells) -> bool:
    return len(cells) < 2 or bool(cells[-1] - cells[0] == len(cells) - 1 and (np.diff(cells) == 1).all())
