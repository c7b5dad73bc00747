"""Logits that stay on the device until someone asks for them."""

from functools import cached_property
from typing import Any

import mlx.core as mx
import numpy as np

from plimsoll.loaders.heavy import Scores


class LogitRows:
    """The logits of one call of the network. All rows share one wait for the device."""

    def __init__(self, values: Any) -> None:
        self._values = values.astype(mx.float32)  # NumPy has no bfloat16
        self._tokens, self._peaks = self._values.argmax(axis=-1), self._values.max(axis=-1)
        # To evaluate with the network, so that asking for the best token starts no further work.
        self.arrays = [self._values, self._tokens, self._peaks]

    @cached_property
    def best(self) -> list[tuple[int, float]]:
        return list(zip(self._tokens.tolist(), self._peaks.tolist(), strict=True))

    @cached_property
    def values(self) -> Scores:
        return np.asarray(self._values)


class MlxLogits:
    def __init__(self, rows: LogitRows, index: int) -> None:
        self._rows = rows
        self._index = index

    def best(self) -> tuple[int, float]:
        return self._rows.best[self._index]

    def all(self) -> Scores:
        return np.array(self._rows.values[self._index])
