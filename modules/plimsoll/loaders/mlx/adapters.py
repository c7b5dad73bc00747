"""LoRA adapters beside a network's layers. The weights stay as they are, quantised or not."""

from typing import Any

import mlx.core as mx
import mlx.nn as nn

from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.adapter_changes import Change, read_changes
from plimsoll.loaders.adapter_tensors import plain_name

_EMBEDDINGS = (nn.Embedding, nn.QuantizedEmbedding)
_LINEAR = (nn.Linear, nn.QuantizedLinear)


def apply_adapters(network: Any, facts: ModelFacts, work: Work) -> None:
    """Call it once the weights are cast and quantised."""
    if not facts.adapters:
        return
    work.report("Applying the adapters")
    layers = {
        plain_name(name): layer
        for name, layer in network.named_modules()
        if isinstance(layer, _EMBEDDINGS + _LINEAR)
    }
    embeddings = [layer for layer in layers.values() if isinstance(layer, _EMBEDDINGS)]
    for name, change in read_changes(facts.adapters).items():
        layer, method = layers.get(name), "__call__"
        if layer is None and name == "lm_head":  # it is tied to the embedding
            layer = next((each for each in embeddings if _matrix_shape(each) == change.dimensions), None)
            method = "as_linear"
        looks_up = isinstance(layer, _EMBEDDINGS) and method == "__call__"
        wanted = change.dimensions[::-1] if looks_up else change.dimensions
        if layer is None or looks_up != change.is_embedding or _matrix_shape(layer) != wanted:
            raise change.misfit(facts, name, "MLX")
        _adapt(layer, method, change)


def _matrix_shape(layer: Any) -> tuple[int, int]:
    rows, columns = layer.weight.shape
    return (rows, columns * 32 // layer.bits) if "scales" in layer else (rows, columns)


def _adapt(layer: Any, method: str, change: Change) -> None:
    """By a subclass, since networks reach into their layers, which a wrapper would hide."""
    base = getattr(type(layer), method)
    down, up = mx.array(change.down.T), mx.array(change.up.T)
    is_embedding = change.is_embedding

    def adapted(self: Any, inputs: Any) -> Any:
        outputs = base(self, inputs)
        narrow = down[inputs] if is_embedding else inputs @ down
        return (outputs + narrow @ up).astype(outputs.dtype)

    object.__setattr__(layer, "__class__", type(type(layer).__name__, (type(layer),), {method: adapted}))
