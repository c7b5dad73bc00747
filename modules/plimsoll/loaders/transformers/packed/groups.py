"""Which tokens of the row attend to which cells, arranged so that few calls do it with little copying."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from plimsoll.loaders.transformers.caches import Tensor
from plimsoll.loaders.transformers.packed.cells import Cells, is_run
from plimsoll.loaders.transformers.packed.pool import Index, as_index

# From this length, a call of its own costs less than gathering the cells.
_WORTH_READING_IN_PLACE = 96
_MOST_GATHERED_CELLS = 4096


@dataclass(frozen=True)
class Reader:
    queries: Sequence[int]  # places in the row; in causal attention, the tokens in the last of the cells
    cells: Cells


class Group:
    """Readers with equally many queries, as one padded batch. Every layer of a step uses it."""

    def __init__(self, readers: Sequence[Reader], causal: bool, device: torch.device) -> None:
        self._readers = readers
        self._causal = causal
        self._device = device
        self._lengths = np.array([len(reader.cells) for reader in readers])
        self._longest = int(self._lengths.max())
        self._masks: dict[tuple[int | None, int], Tensor | None] = {}
        self._in_place = len(readers) == 1 and is_run(readers[0].cells)
        self.size = len(readers)
        self.query_count = len(readers[0].queries)
        self.places = [place for reader in readers for place in reader.queries]
        self.bias: Tensor | None = None  # for models with relative positions

    @cached_property
    def place_index(self) -> Index:
        return as_index(np.array(self.places), self._device)

    @cached_property
    def distances(self) -> Tensor:
        """(reader, query, key): how far back each key lies. Negative for later tokens and for padding."""
        positions = self._lengths[:, None] + np.arange(-self.query_count, 0)
        return torch.from_numpy(positions[:, :, None] - np.arange(self._longest)).to(self._device)

    def read(self, stored: Tensor, window: int | None) -> Tensor:
        """(reader, head, key, width) out of one tensor of the pool."""
        skipped = self._out_of_reach(window)
        if self._in_place:
            start = int(self._readers[0].cells[0])
            return stored[None, :, start + skipped : start + self._longest]
        gathered = stored.index_select(1, self._padded_cells[:, skipped:].flatten().to(stored.device))
        return gathered.view(stored.shape[0], self.size, -1, stored.shape[2]).transpose(0, 1)

    def mask(self, window: int | None, dtype: torch.dtype, repeats: int) -> Tensor | None:
        """What to add to the scores of the keys that `read` gave: (reader, head or 1, query or 1, key).

        Several queries come `repeats` times over.
        """
        if (window, repeats) not in self._masks:
            mask = self.bias
            if (seen := self._seen(window)) is not None:
                mask = torch.where(seen, 0.0 if mask is None else mask, -torch.inf)
            if mask is not None and mask.shape[2] > 1 and repeats > 1:
                mask = mask.repeat(1, 1, repeats, 1)
            self._masks[window, repeats] = None if mask is None else mask.to(dtype).contiguous()
        return self._masks[window, repeats]

    def _seen(self, window: int | None) -> Tensor | None:
        if self._lengths.min() == self._longest and (self.query_count == 1 or not self._causal):
            return None
        if not self._causal:
            held = np.arange(self._longest) < self._lengths[:, None, None, None]
            return torch.from_numpy(held).to(self._device)
        distances = self.distances[:, None, :, self._out_of_reach(window) :]
        return (distances >= 0) & (distances < window) if window else distances >= 0

    def _out_of_reach(self, window: int | None) -> int:
        return max(0, int(self._lengths.min()) - self.query_count + 1 - window) if window else 0

    @cached_property
    def _padded_cells(self) -> Tensor:
        cells = np.empty((self.size, self._longest), np.int64)
        for row, reader in zip(cells, self._readers, strict=True):
            row[: len(reader.cells)] = reader.cells
            # A cell of its own: another's might hold NaN, which no mask keeps out.
            row[len(reader.cells) :] = reader.cells[0]
        return torch.from_numpy(cells).to(self._device)


def make_groups(readers: Sequence[Reader], causal: bool, device: torch.device) -> list[Group]:
    alone: list[list[Reader]] = []
    batches: list[list[Reader]] = []
    for reader in sorted(readers, key=lambda reader: (len(reader.queries), -len(reader.cells))):
        if len(reader.cells) >= _WORTH_READING_IN_PLACE and is_run(reader.cells):
            alone.append([reader])
        elif batches and _can_join(batches[-1], reader):
            batches[-1].append(reader)
        else:
            batches.append([reader])
    # In the row's order, so that a lone group's output needs no sorting.
    ordered = (sorted(batch, key=lambda reader: reader.queries[0]) for batch in alone + batches)
    return [Group(batch, causal, device) for batch in ordered]


def _can_join(batch: list[Reader], reader: Reader) -> bool:
    longest = len(batch[0].cells)
    return (
        len(reader.queries) == len(batch[0].queries)
        and longest <= 2 * len(reader.cells) + 16
        and longest * (len(batch) + 1) <= _MOST_GATHERED_CELLS
    )
