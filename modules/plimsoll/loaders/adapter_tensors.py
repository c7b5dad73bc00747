"""The tensors in an adapter's safetensors file, and the layers that they belong to."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

_LONGEST_HEADER = 100 * 1024**2
_NUMBER_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_PEFT = re.compile(r"(?:base_model\.model\.)?(.+)\.lora_(embedding_)?([AB])(?:\.weight)?")
_MLX = re.compile(r"(.+)\.lora_([ab])")
_WRAPPERS = frozenset({"model", "base_model", "language_model", "text_model", "transformer"})
_EMBEDDINGS = ("embed_tokens", "embeddings", "wte", "embed_in")


@dataclass(frozen=True)
class Stored:
    dtype: str
    shape: tuple[int, ...]
    start: int  # in the file
    end: int

    @property
    def is_matrix(self) -> bool:
        if self.dtype not in _NUMBER_TYPES or len(self.shape) != 2 or min(self.shape) < 1:
            return False
        return self.end - self.start == math.prod(self.shape) * np.dtype(_NUMBER_TYPES[self.dtype]).itemsize

    def read(self, path: Path) -> Matrix:
        values = np.fromfile(path, _NUMBER_TYPES[self.dtype], math.prod(self.shape), offset=self.start)
        if self.dtype == "BF16":  # the upper half of a float32
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(self.shape)


@dataclass(frozen=True)
class Pair:
    """The two matrices of one layer: `down` is (rank, inputs) and `up` is (outputs, rank)."""

    down: Stored
    up: Stored
    is_embedding: bool  # whose inputs are the vocabulary
    is_transposed: bool  # as mlx-lm stores both

    @property
    def dimensions(self) -> tuple[int, int]:
        """Outputs and inputs."""
        if self.is_transposed:
            return self.up.shape[1], self.down.shape[0]
        return self.up.shape[0], self.down.shape[1]

    @property
    def rank(self) -> int:
        """0 if the two do not make a product."""
        if not (self.down.is_matrix and self.up.is_matrix):
            return 0
        first, second = (self.down, self.up) if self.is_transposed else (self.up, self.down)
        return first.shape[1] if first.shape[1] == second.shape[0] else 0


def read_table(path: Path) -> dict[str, Stored]:
    """Raises ValueError or OSError."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(min(length, _LONGEST_HEADER))
    try:
        entries = json.loads(header)
        entries.pop("__metadata__", None)
        table = {}
        for name, entry in entries.items():
            start, end = (8 + length + int(offset) for offset in entry["data_offsets"])
            table[name] = Stored(str(entry["dtype"]), tuple(map(int, entry["shape"])), start, end)
    except (AttributeError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError("not a safetensors header") from error
    if any(not 8 + length <= each.start <= each.end for each in table.values()):
        raise ValueError("not a safetensors header")
    return table


def find_pairs(table: Mapping[str, Stored]) -> tuple[dict[str, Pair], list[str]]:
    """By layer, with the names of the tensors that are in no pair."""
    halves: dict[tuple[str, bool, bool], dict[str, str]] = {}
    others = []
    for name in table:
        if peft := _PEFT.fullmatch(name):
            halves.setdefault((peft[1], bool(peft[2]), False), {})[peft[3].lower()] = name
        elif mlx := _MLX.fullmatch(name):
            halves.setdefault((mlx[1], mlx[1].endswith(_EMBEDDINGS), True), {})[mlx[2]] = name
        else:
            others.append(name)
    pairs = {}
    for (layer, is_embedding, is_transposed), names in halves.items():
        if len(names) == 2 and layer not in pairs:
            pairs[layer] = Pair(table[names["a"]], table[names["b"]], is_embedding, is_transposed)
        else:
            others += names.values()
    return pairs, others


def plain_name(layer: str) -> str:
    """Without the wrappers, which differ between checkpoints, libraries and their versions."""
    parts = layer.replace("vision_tower.vision_model.", "vision_tower.").split(".")  # until transformers 5
    return ".".join(part for part in parts if part not in _WRAPPERS)
