"""Laying the tokens of several steps end to end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from plimsoll.loaders.heavy import Step
from plimsoll.loaders.transformers.caches import Tensor
from plimsoll.loaders.transformers.devices import no_logits
from plimsoll.loaders.transformers.packed.attention import Reading
from plimsoll.loaders.transformers.packed.groups import Reader, make_groups
from plimsoll.loaders.transformers.packed.pool import Pool, as_index


@dataclass(frozen=True)
class Layout:
    tokens: Tensor  # (1, token)
    positions: Tensor  # (token,), each within its own sequence
    places: Sequence[range]  # of each step's tokens
    wanted: int | Tensor  # the places whose logits are wanted; a count if they end the row
    reading: Reading


def keep_wanted(hidden: Tensor, layout: Layout) -> Tensor:
    """Of (1, token, width)."""
    return hidden[:, slice(-layout.wanted, None) if isinstance(layout.wanted, int) else layout.wanted]


def lay_out(steps: Sequence[Step], pool: Pool, device: torch.device) -> Layout:
    """Takes cells of the pool for the steps' tokens."""
    tokens: list[int] = []
    positions: list[int] = []
    places, new_cells, readers = [], [], []
    for step in steps:
        if move := pool.table.tidy(step.seq):
            pool.move(*move)
    for step in steps:
        new_cells.append(pool.table.extend(step.seq, len(step.tokens)))
        cells = pool.table.cells(step.seq)
        places.append(range(len(tokens), len(tokens) + len(step.tokens)))
        readers.append(Reader(places[-1], cells))
        tokens += step.tokens
        positions += range(len(cells) - len(step.tokens), len(cells))
    wanted = [
        at for step, place in zip(steps, places, strict=True) for at in place[len(place) - step.outputs :]
    ]
    # A list of places would be copied to the GPU just before the head, and that waits for all the layers.
    kept = no_logits(device)
    if wanted:
        kept = len(wanted) if wanted[0] == len(tokens) - len(wanted) else torch.tensor(wanted)
    inputs = torch.tensor([tokens, positions], device=device)
    return Layout(
        inputs[:1],
        inputs[1],
        places,
        kept,
        Reading(
            pool,
            as_index(np.concatenate(new_cells), device),
            make_groups(readers, causal=True, device=device),
        ),
    )
