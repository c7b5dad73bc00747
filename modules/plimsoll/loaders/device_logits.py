"""Logits that stay on a device until someone asks for them, and then come over in part if that will do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from plimsoll.loaders.heavy import Head, Scores

HEAD_SIZE = 512


class DeviceRows(ABC):
    """The logits of one call of a network. What is asked of one row is fetched for all, in one wait."""

    def __init__(self, gives_heads: bool) -> None:
        """Heads pay only on an accelerator."""
        self._gives_heads = gives_heads
        self._expected: set[float] = set()
        self._heads: dict[float, tuple[Scores, Scores, Scores]] = {}  # by temperature
        self._whole: Scores | None = None
        self._single: dict[int, Scores] = {}

    @abstractmethod
    def fetch_best(self) -> list[tuple[int, float]]: ...

    @abstractmethod
    def fetch(self, rows: slice) -> Scores: ...

    @abstractmethod
    def fetch_heads(self, temperatures: Sequence[float]) -> Scores:
        """For each row: its highest logits, their tokens, and its `Head.rest` at each temperature.

        One array makes one copy. float32 holds tokens exactly up to 2**24.
        """

    @cached_property
    def best(self) -> list[tuple[int, float]]:
        return self.fetch_best()

    def expect_head(self, temperature: float) -> None:
        if self._gives_heads and self._whole is None:
            self._expected.add(temperature)

    def head(self, index: int, temperature: float) -> Head | None:
        if not self._gives_heads or self._whole is not None:
            return None
        if temperature not in self._heads:
            self._expected.add(temperature)
            missing = sorted(self._expected - self._heads.keys())
            fetched = self.fetch_heads(missing)
            size = (fetched.shape[1] - len(missing)) // 2
            for column, each in enumerate(missing, 2 * size):
                self._heads[each] = fetched[:, :size], fetched[:, size : 2 * size], fetched[:, column]
        values, tokens, rest = (part[index] for part in self._heads[temperature])
        floor = values.min()
        # Which of several tokens at the floor a device picks is up to it, so none of them counts.
        places = (values > floor).nonzero()[0]
        places = places[tokens[places].argsort()]
        return Head(tokens[places].astype(np.intp), values[places], float(floor), float(rest))

    def row(self, index: int) -> Scores:
        if self._expected:  # so the other rows may well not be needed
            if index not in self._single:
                self._single[index] = self.fetch(slice(index, index + 1))[0]
            return self._single[index]
        if self._whole is None:
            self._whole = self.fetch(slice(None))
        row: Scores = self._whole[index]
        return row


class DeviceLogits:
    def __init__(self, rows: DeviceRows, index: int) -> None:
        self._rows = rows
        self._index = index

    def best(self) -> tuple[int, float]:
        return self._rows.best[self._index]

    def expect_head(self, temperature: float) -> None:
        self._rows.expect_head(temperature)

    def head(self, temperature: float) -> Head | None:
        return self._rows.head(self._index, temperature)

    def all(self) -> Scores:
        return self._rows.row(self._index).copy()
