"""Keys and values of every layer, by cell."""

import torch

from plimsoll.loaders.transformers.caches import Tensor
from plimsoll.loaders.transformers.packed.cells import Cells, CellTable


class Pool:
    def __init__(self, capacity: int) -> None:
        self.table = CellTable(capacity)
        # Each is (cell, head, width). Made at first use, which shows a layer's shape, type and device.
        self._layers: dict[int, list[Tensor]] = {}

    def layer(self, index: int) -> list[Tensor]:
        return self._layers[index]

    def write(self, index: int, cells: Tensor, keys: Tensor, values: Tensor) -> None:
        """`keys` and `values` are (1, head, token, width), as an attention module has them."""
        new = [keys[0].transpose(0, 1), values[0].transpose(0, 1)]
        if index not in self._layers:
            self._layers[index] = [part.new_empty(self.table.capacity, *part.shape[1:]) for part in new]
        for stored, part in zip(self._at_full_size(index), new, strict=True):
            stored[cells.to(stored.device)] = part

    def move(self, old: Cells, new: Cells) -> None:
        for index in self._layers:
            for stored in self._at_full_size(index):
                stored[int(new[0]) : int(new[-1]) + 1] = stored[torch.from_numpy(old).to(stored.device)]

    def _at_full_size(self, index: int) -> list[Tensor]:
        parts = self._layers[index]
        if missing := self.table.capacity - len(parts[0]):
            parts = [torch.cat([part, part.new_empty(missing, *part.shape[1:])]) for part in parts]
            self._layers[index] = parts
        return parts
