"""Reading a folder's weights as MLX arrays."""

import pickle
import re
import zipfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mlx.core as mx

from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation
from plimsoll.core.work import Work
from plimsoll.loaders.mamba_ssm import translate_weight_name

Weights = dict[str, Any]

# A folder may hold several copies of its weights. The first kind that is there is the one to read.
_KINDS = (
    r"model\.safetensors",
    r"model(\.safetensors)?-\d+-of-\d+\.safetensors",
    r"pytorch_model\.bin",
    r"pytorch_model-\d+-of-\d+\.bin",
    r"(?!adapter_|\.).*\.safetensors",
)
_DTYPES = ("bfloat16", "float16", "float32")


def read_weights(folder: Path, work: Work) -> Weights:
    """Safetensors are read lazily, when each array is first evaluated."""
    files = _weight_files(folder)
    weights: Weights = {}
    for done, file in enumerate(files):
        if file.suffix == ".safetensors":
            weights |= mx.load(str(file))
            continue
        tensors = _unpickle(file)
        for index, (name, tensor) in enumerate(tensors.items()):
            work.report("Reading the PyTorch checkpoint", (done + index / len(tensors)) / len(files))
            weights[name] = _from_torch(tensor)
    return {translate_weight_name(name): array for name, array in weights.items()}


def main_dtype(weights: Mapping[str, Any]) -> str:
    """The floating-point type that holds the most numbers."""
    counts = Counter(dict.fromkeys(_DTYPES, 0))
    for array in weights.values():
        if (name := str(array.dtype).rpartition(".")[2]) in _DTYPES:
            counts[name] += array.size
    return counts.most_common(1)[0][0]


def _weight_files(folder: Path) -> list[Path]:
    for kind in _KINDS:
        if files := sorted(file for file in folder.iterdir() if re.fullmatch(kind, file.name)):
            return files
    raise PlimsollError(f"{folder} has no weights (model.safetensors). Download the model again.")


def _unpickle(file: Path) -> Mapping[str, Any]:
    try:
        import torch
    except ImportError:
        raise PlimsollError(
            f"Reading {file.name} needs PyTorch, which is not installed. "
            f"Run `{Installation.locate().installing('transformers')}`, "
            "or choose a copy of the model in safetensors."
        ) from None
    try:
        # Files from before PyTorch 1.6 are not zip files, and cannot be mapped.
        tensors = torch.load(file, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        tensors = None
    if not (isinstance(tensors, Mapping) and all(map(torch.is_tensor, tensors.values()))):
        raise PlimsollError(
            f"{file.name} is damaged, or holds more than weights and could run code if it were read. "
            "Download it again, or choose a copy of the model in safetensors."
        )
    return tensors


def _from_torch(tensor: Any) -> Any:
    import torch

    tensor = tensor.detach().contiguous()
    if tensor.dtype == torch.bfloat16:  # NumPy has no such type, so the bits travel as integers
        return mx.array(tensor.view(torch.int16).numpy()).view(mx.bfloat16)
    return mx.array(tensor.numpy())
