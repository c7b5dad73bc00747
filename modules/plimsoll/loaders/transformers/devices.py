"""What differs between the CPU, CUDA and Metal once a model is loaded."""

from typing import Any

import torch

from plimsoll.core.units import MIB
from plimsoll.loaders.transformers.caches import Network, Tensor

_MOST_HOARDED = 512 * MIB


def input_device(model: Network) -> torch.device:
    """`model.device` is that of the first weight, which is "meta" if that one is offloaded."""
    if model.device.type != "meta" or not hasattr(model, "hf_device_map"):
        return model.device
    running = (place for place in model.hf_device_map.values() if place not in ("cpu", "disk"))
    return torch.device(next(running, "cpu"))


def no_logits(device: torch.device) -> int | Tensor:
    """`logits_to_keep` for a step that wants none. On a GPU that is one row all the same: it costs little
    there, and several of Metal's operations abort on an empty tensor."""
    return torch.empty(0, dtype=torch.long) if device.type == "cpu" else 1


def wait_for_gpus() -> None:
    for index in range(torch.accelerator.device_count()):
        torch.accelerator.synchronize(index)


class MetalHoard:
    """PyTorch keeps a buffer and a compiled graph for each size that it meets on Metal, and a growing text
    brings new sizes at every token. It frees none until it holds 1.4 times Metal's working set."""

    def __init__(self, mps: Any) -> None:
        self._mps = mps
        self._usual: int | None = None  # what is held after one step from a clean start

    def trim(self) -> None:
        """Call it before each step."""
        held = self._mps.driver_allocated_memory()
        if self._usual is None:
            self._usual = held
        elif held > self._usual + _MOST_HOARDED:
            self._mps.synchronize()
            self._mps.empty_cache()
            self._usual = None
