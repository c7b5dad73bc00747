"""Loading weights that are converted on the way, without holding much beside the result."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import modeling_utils

from plimsoll.core.units import MIB
from plimsoll.loaders.transformers.caches import Network

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Blocks from these sizes up bypass the heap. The larger is where glibc's own adjusting ends.
_WHILE_LOADING, _WHILE_RUNNING = MIB // 8, 32 * MIB


@contextmanager
def sparing_memory() -> Iterator[None]:
    """transformers maps the files, and what it has read of them stays resident to the end. It has no
    setting for the reader that it takes on Metal, which reads a tensor at a time."""
    names = vars(modeling_utils)
    open_mapped = names["safe_open"]

    def open_for_reading(*arguments: Any, **keywords: Any) -> Any:
        return open_mapped(*arguments, **keywords | {"backend": "pread"})

    names["safe_open"] = open_for_reading
    _bypass_heap_from(_WHILE_LOADING)
    try:
        yield
    finally:
        names["safe_open"] = open_mapped
        _bypass_heap_from(_WHILE_RUNNING)


def finish_quantising(model: Network) -> None:
    """On some CPUs bitsandbytes rearranges a 4-bit layer when it is first used."""
    for layer in model.modules():
        if getattr(layer, "support_avx512bf16_for_cpu", False) and layer.weight.device.type == "cpu":
            with torch.no_grad():
                layer(torch.zeros(1, layer.in_features, dtype=model.dtype))


def _bypass_heap_from(size: int) -> None:
    """In glibc's heap each converted tensor would pin the room of the temporaries that it was made from:
    four times the weights, in 4-bit."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, size)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * size)
