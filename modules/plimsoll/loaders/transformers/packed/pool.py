"""Keys and values of every layer, by cell."""

from typing import TypeAlias

import torch

from plimsoll.loaders.flat_state import blank_state, open_state
from plimsoll.loaders.heavy import State
from plimsoll.loaders.transformers.caches import Tensor
from plimsoll.loaders.transformers.packed.cells import Cells, CellTable, is_run
from plimsoll.loaders.transformers.tensor_bytes import form_of, put, taken

Index: TypeAlias = slice | Tensor


def as_index(places: Cells, device: torch.device) -> Index:
    """A slice where that will do: it needs no copy to the device, and reads in place."""
    if len(places) and is_run(places):
        return slice(int(places[0]), int(places[-1]) + 1)
    return torch.from_numpy(places).to(device)


def beside(index: Index, tensor: Tensor) -> Index:
    """Layers may be on several cards."""
    return index if isinstance(index, slice) else index.to(tensor.device)


class Pool:
    def __init__(self, capacity: int) -> None:
        self.table = CellTable(capacity)
        # Each is (head, cell, width), so that attention reads a head's keys in one sweep. Made at first use,
        # which shows a layer's shape, type and device.
        self._layers: dict[int, list[Tensor]] = {}

    @property
    def has_layers(self) -> bool:
        return bool(self._layers)

    def layer(self, index: int) -> list[Tensor]:
        return self._layers[index]

    def write(self, index: int, cells: Index, keys: Tensor, values: Tensor) -> None:
        """`keys` and `values` are (head, token, width)."""
        new = [keys, values]
        if index not in self._layers:
            self._layers[index] = [_room(part, self.table.capacity) for part in new]
        for stored, part in zip(self._at_full_size(index), new, strict=True):
            stored[:, beside(cells, stored)] = part

    def move(self, old: Cells, new: Cells) -> None:
        for index in self._layers:
            for stored in self._at_full_size(index):
                stored[:, int(new[0]) : int(new[-1]) + 1] = stored[:, torch.from_numpy(old).to(stored.device)]

    def export(self, seq: int) -> State:
        cells, tensors = self.table.cells(seq), self._tensors()
        state, places = blank_state(len(cells), [form_of(stored, 1, len(cells)) for stored in tensors])
        for stored, place in zip(tensors, places, strict=True):
            put(stored[:, as_index(cells, stored.device)], place)
        return state

    def adopt(self, seq: int, length: int, state: State) -> None:
        forms = [form_of(stored, 1, length) for stored in self._tensors()]
        places = open_state(state, length, forms)
        cells = self.table.extend(seq, length)
        for stored, form, place in zip(self._tensors(), forms, places, strict=True):
            stored[:, as_index(cells, stored.device)] = taken(place, form, stored)

    def _tensors(self) -> list[Tensor]:
        return [stored for index in sorted(self._layers) for stored in self._at_full_size(index)]

    def _at_full_size(self, index: int) -> list[Tensor]:
        parts = self._layers[index]
        if missing := self.table.capacity - parts[0].shape[1]:
            parts = [torch.cat([part, _room(part, missing)], dim=1) for part in parts]
            self._layers[index] = parts
        return parts


def _room(like: Tensor, cells: int) -> Tensor:
    return like.new_empty(like.shape[0], cells, like.shape[2])
