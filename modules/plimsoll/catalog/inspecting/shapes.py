"""The shape of any model. Where its files do not tell, a rough one: that must never block a load."""

from dataclasses import replace

from plimsoll.catalog.inspecting.folder_shape import read_folder_shape
from plimsoll.catalog.inspecting.gguf_shape import read_gguf_shape
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.core.units import MIB

_LARGEST_HEADER = 64 * MIB


def read_shape(facts: ModelFacts) -> ModelShape:
    try:
        shape = read_gguf_shape(facts.path) if facts.format == "gguf" else read_folder_shape(facts)
    except (OSError, ValueError):
        shape = None
    if shape is None or not shape.weight_bytes:
        return ModelShape.guess(facts.size_bytes, facts.n_layers)
    # Tensors in a number format that we do not know count as nothing, and only the file's size shows them.
    if facts.format == "gguf" and facts.size_bytes - shape.weight_bytes > _LARGEST_HEADER:
        return replace(shape.with_weights_scaled(facts.size_bytes / shape.weight_bytes), rough=True)
    return shape
