"""LoRA adapters beside a model's layers. The weights stay as they are, however they are stored."""

from typing import Any

import torch
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.adapter_changes import Change, read_changes
from plimsoll.loaders.adapter_tensors import plain_name
from plimsoll.loaders.transformers.caches import Network, Tensor


def apply_adapters(model: Network, facts: ModelFacts, work: Work) -> None:
    """Call it once no layer will be replaced any more, and before any layer's `forward` is kept."""
    if not facts.adapters:
        return
    work.report("Applying the adapters")
    # Each module is listed before its children, which win where a wrapper has the same plain name.
    layers = {plain_name(name): layer for name, layer in model.named_modules(remove_duplicate=False)}
    for name, change in read_changes(facts.adapters).items():
        layer = layers.get(name)
        if layer is None or _dimensions(layer, change.is_embedding) != change.dimensions:
            raise change.misfit(facts, name, "transformers")
        # Not a hook, which `packed/lean.py` would pass over; not a wrapper, which would hide the weights.
        layer.forward = _Adapted(layer, change)


def _dimensions(layer: Network, is_embedding: bool) -> tuple[int | None, int | None]:
    if is_embedding:
        return getattr(layer, "embedding_dim", None), getattr(layer, "num_embeddings", None)
    if isinstance(layer, Conv1D):
        return layer.nf, layer.nx
    return getattr(layer, "out_features", None), getattr(layer, "in_features", None)


class _Adapted:
    """In float32, as peft computes it."""

    def __init__(self, layer: Network, change: Change) -> None:
        self._base = layer.forward
        self._is_embedding = change.is_embedding
        self._down, self._up = torch.from_numpy(change.down), torch.from_numpy(change.up)
        if change.is_embedding:
            self._down = self._down.T.contiguous()
            self._up = self._up * float(getattr(layer, "embed_scale", 1))  # Gemma's and BART's

    def __call__(self, inputs: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        outputs = self._base(inputs, *arguments, **keywords)
        if self._up.device != outputs.device:  # where an offloaded layer runs is known only now
            self._down, self._up = self._down.to(outputs.device), self._up.to(outputs.device)
        inputs = inputs.to(outputs.device)
        if self._is_embedding:
            narrow = functional.embedding(inputs, self._down)
        else:
            narrow = functional.linear(inputs.float(), self._down)
        return (outputs + functional.linear(narrow, self._up)).to(outputs.dtype)
