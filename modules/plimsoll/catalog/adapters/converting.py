"""Puts an adapter into the form that a loader reads. Each step runs as a subtask."""

import json
import os
import pickle
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plimsoll.catalog.converting.steps import convert_adapter
from plimsoll.core.adapter import Adapter
from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation
from plimsoll.core.work import Work
from plimsoll.loaders.adapter_changes import read_changes
from plimsoll.loaders.adapter_tensors import Matrix


def to_gguf(adapter: Adapter, config: Mapping[str, Any], converters: Path, output: Path, work: Work) -> None:
    """The converter knows of one alpha for all layers, so it gets matrices that are scaled already."""
    try:
        from safetensors.numpy import save_file
    except ModuleNotFoundError:
        raise _not_installed(adapter.name) from None
    tensors: dict[str, Matrix] = {}
    for layer, change in read_changes([adapter]).items():
        name = layer if layer == "lm_head" else f"model.{layer}"
        form = f"{name}.lora_embedding_%s" if change.is_embedding else f"{name}.lora_%s.weight"
        tensors |= {form % "A": change.down, form % "B": change.up}
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        source, base, made = Path(scratch, "adapter"), Path(scratch, "base"), Path(scratch, "made.gguf")
        source.mkdir()
        base.mkdir()
        save_file(tensors, source / "adapter_model.safetensors")
        (source / "adapter_config.json").write_text('{"lora_alpha": 0}')  # to llama.cpp: no further scaling
        (base / "config.json").write_text(json.dumps(config))
        tensors.clear()
        convert_adapter(converters, source, base, adapter.name, made)
        made.replace(output)


def unpickle(name: str, source: Path, output: Path, work: Work) -> None:
    """From adapter_model.bin, as peft wrote until late 2023, to safetensors."""
    try:
        import torch
        from safetensors.torch import save_file
    except ModuleNotFoundError:
        raise _not_installed(name) from None
    try:
        tensors = torch.load(source, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError):
        tensors = None
    if not (isinstance(tensors, Mapping) and all(map(torch.is_tensor, tensors.values()))):
        raise PlimsollError(
            f"{source.name} of the adapter {name} is damaged, or holds more than weights and could run code "
            "if it were read. Download it again, or choose a copy in safetensors."
        )
    part = output.with_suffix(f".{os.getpid()}.part")
    save_file({str(key): tensor.contiguous().clone() for key, tensor in tensors.items()}, part)
    part.replace(output)


def _not_installed(name: str) -> PlimsollError:
    cure = Installation.locate().installing("transformers")
    return PlimsollError(
        f"Converting the adapter {name} needs PyTorch and transformers. Run `{cure}` to install them."
    )
