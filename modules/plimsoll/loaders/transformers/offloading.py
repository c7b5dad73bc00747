"""Quantising with bitsandbytes a model that may not fit on the cards.

An offloaded layer loses its scales in 4-bit, and in 8-bit too if it is on disk. transformers leaves such
layers plain, but only if it is told where each goes: with "auto" it quantises all before it places any.
"""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from transformers.integrations.accelerate import _get_device_map
from transformers.quantizers import AutoHfQuantizer

from plimsoll.loaders.transformers.checkpoint import Checkpoint


def place_by_name(
    checkpoint: Checkpoint, dtype: str, quantisation: Any, max_memory: Mapping[int | str, int]
) -> dict[str, Any] | str:
    """A `device_map`."""
    with torch.device("meta"):
        skeleton = checkpoint.auto_class.from_config(copy.deepcopy(checkpoint.config), dtype=dtype)
    quantiser = AutoHfQuantizer.from_config(copy.deepcopy(quantisation), pre_quantized=False)
    quantiser.preprocess_model(model=skeleton, device_map="auto")
    # Layers are measured as quantised, and those in main memory will not be.
    shrinkage = quantiser.quantized_element_size / getattr(torch, dtype).itemsize
    room = {**max_memory, "cpu": int(max_memory["cpu"] * shrinkage)}
    places = dict(_get_device_map(skeleton, "auto", room, quantiser))
    return places if any(isinstance(place, int) for place in places.values()) else "cpu"
