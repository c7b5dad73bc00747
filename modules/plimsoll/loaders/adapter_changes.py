"""What adapters add to each layer's output, in a form that every loader can apply."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plimsoll.core.adapter import Adapter
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.adapter_tensors import Matrix, find_pairs, plain_name, read_table


@dataclass(frozen=True)
class Change:
    """The layer's output grows by `up @ down @ input`. Every scale is in `up`."""

    source: str  # the adapter's name
    down: Matrix
    up: Matrix
    is_embedding: bool

    @property
    def dimensions(self) -> tuple[int, int]:
        """Outputs and inputs."""
        return len(self.up), self.down.shape[1]

    def misfit(self, facts: ModelFacts, layer: str, loader: str) -> PlimsollError:
        outputs, inputs = self.dimensions
        return PlimsollError(
            f"The adapter {self.source} changes {layer}, and {facts.name} on {loader} has no such layer "
            f"with {inputs:,} inputs and {outputs:,} outputs. Load the model that it was made for, "
            "try another loader, or leave the adapter out."
        )


def read_changes(adapters: Sequence[Adapter]) -> dict[str, Change]:
    """By the layers' plain names. Several adapters of one layer are one pair of a higher rank."""
    changes: dict[str, Change] = {}
    for adapter in adapters:
        for layer, change in _read(adapter):
            if earlier := changes.get(layer):
                if earlier.dimensions != change.dimensions:
                    raise PlimsollError(
                        f"The adapters {earlier.source} and {adapter.name} were made for different models. "
                        "Leave one out."
                    )
                down, up = np.vstack([earlier.down, change.down]), np.hstack([earlier.up, change.up])
                change = Change(earlier.source, down, up, change.is_embedding)
            changes[layer] = change
    return changes


def _read(adapter: Adapter) -> Iterator[tuple[str, Change]]:
    assert adapter.config
    config = json.loads(adapter.config.read_bytes())
    for layer, pair in find_pairs(read_table(adapter.weights))[0].items():
        down, up = pair.down.read(adapter.weights), pair.up.read(adapter.weights)
        if pair.is_transposed:
            down, up = np.ascontiguousarray(down.T), np.ascontiguousarray(up.T)
        up = up * np.float32(adapter.scale * _own_scale(config, layer, pair.rank))
        if not (np.isfinite(down).all() and np.isfinite(up).all()):
            raise PlimsollError(
                f"The adapter {adapter.name} has weights that are not numbers, in {layer}. "
                "Its training may have diverged: use an earlier checkpoint."
            )
        yield plain_name(layer), Change(adapter.name, down, up, pair.is_embedding)


def _own_scale(config: Mapping[str, Any], layer: str, rank: int) -> float:
    if "lora_parameters" in config:  # mlx-lm's
        return float(config["lora_parameters"]["scale"])
    patterns = (config.get("alpha_pattern") or {}).items()
    matching = (alpha for pattern, alpha in patterns if re.match(rf"(.*\.)?({pattern})$", layer))
    alpha = next(matching, config["lora_alpha"])
    return float(alpha) / (math.sqrt(rank) if config.get("use_rslora") else rank)
