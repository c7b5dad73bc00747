"""Laying the tokens of several steps end to end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from plimsoll.loaders.heavy import Step
from plimsoll.loaders.transformers.caches import Tensor
from plimsoll.loaders.transformers.packed.attention import Reading
from plimsoll.loaders.transformers.packed.groups import Reader, make_groups
from plimsoll.loaders.transformers.packed.pool import Pool


@dataclass(frozen=True)
class Layout:
    tokens: Tensor  # (1, token)
    positions: Tensor  # (token,), each within its own sequence
    places: Sequence[range]  # of each step's tokens
    wanted: Tensor  # the places whose logits are wanted
    reading: Reading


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
    wanted = [place[-1] for step, place in zip(steps, places, strict=True) if step.wants_logits]
    return Layout(
        torch.tensor([tokens], device=device),
        torch.tensor(positions, device=device),
        places,
        torch.tensor(wanted, dtype=torch.long),
        Reading(
            pool,
            torch.from_numpy(np.concatenate(new_cells)).to(device),
            make_groups(readers, causal=True, device=device),
        ),
    )
