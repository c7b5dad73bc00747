"""MLX's logits, on its device."""

from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np

from plimsoll.loaders.device_logits import HEAD_SIZE, DeviceRows
from plimsoll.loaders.heavy import Scores

_BLOCK = 16
_SUMMED_AT_ONCE = 512  # one long sum in float32 would lose the small terms


class MlxRows(DeviceRows):
    def __init__(self, values: Any, gives_heads: bool) -> None:
        super().__init__(gives_heads)
        self._values = values.astype(mx.float32)  # NumPy has no bfloat16
        self._tokens, self._peaks = self._values.argmax(axis=-1), self._values.max(axis=-1)
        # To evaluate with the network, so that asking for the best token starts no further work.
        self.arrays = [self._values, self._tokens, self._peaks]

    def fetch_best(self) -> list[tuple[int, float]]:
        return list(zip(self._tokens.tolist(), self._peaks.tolist(), strict=True))

    def fetch(self, rows: slice) -> Scores:
        return np.asarray(self._values)[rows]  # a view

    def fetch_heads(self, temperatures: Sequence[float]) -> Scores:
        values, tokens = _highest(self._values, HEAD_SIZE)
        gaps = self._values - values.min(axis=-1, keepdims=True)
        gaps = _in_blocks(mx.where(gaps > 0, -mx.inf, gaps), _SUMMED_AT_ONCE)
        rests = [mx.exp(gaps / each).sum(axis=-1).sum(axis=-1, keepdims=True) for each in temperatures]
        return np.asarray(mx.concatenate([values, tokens.astype(mx.float32), *rests], axis=-1))


def _highest(values: Any, count: int) -> tuple[Any, Any]:
    """On Metal a partition is a whole sort, so only the blocks with the highest maxima take part in it."""
    rows, size = values.shape
    blocks = _in_blocks(values, _BLOCK)
    chosen = _places_of_highest(blocks.max(axis=-1), count)
    near = mx.take_along_axis(blocks, chosen[..., None], axis=1).reshape(rows, -1)
    places = _places_of_highest(near, min(count, size))
    tokens = mx.take_along_axis(chosen, places // _BLOCK, axis=-1) * _BLOCK + places % _BLOCK
    return mx.take_along_axis(near, places, axis=-1), tokens


def _in_blocks(values: Any, length: int) -> Any:
    rows, size = values.shape
    return mx.pad(values, [(0, 0), (0, -size % length)], constant_values=-mx.inf).reshape(rows, -1, length)


def _places_of_highest(values: Any, count: int) -> Any:
    first = max(0, values.shape[-1] - count)
    return mx.argpartition(values, first, axis=-1)[:, first:]
