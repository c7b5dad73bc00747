"""Weights that came in 16 bits, kept in 16 bits on a CPU that computes in float32.

Writing a token reads every weight once, so it goes as fast as memory does. FBGEMM, which is part of PyTorch
on x86, widens float16 weights in its registers: the arithmetic is float32, and half as much is read.
"""

import math

import torch

from plimsoll.core.work import Work
from plimsoll.loaders.transformers.caches import Network, Tensor

# float16 holds every bfloat16 from 2**-17 to 65,504 exactly. This allows for the few weights below that.
_MOST_ERROR = 2**-20
_CHECKED_AT_ONCE = 2**16


class CompactLinear(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: Network) -> None:
        super().__init__()
        bias = None if layer.bias is None else layer.bias.detach()
        self.in_features, self.out_features = layer.in_features, layer.out_features
        self._packed = torch.ops.quantized.linear_prepack_fp16(layer.weight.detach(), bias)
        self._multiply = torch.ops.quantized.linear_dynamic_fp16.default

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.numel():
            return inputs.new_empty(*inputs.shape[:-1], self.out_features)
        return self._multiply(inputs, self._packed)


def make_compact(model: Network, work: Work) -> None:
    """Replaces the language model's linear layers, but for any whose weights float16 would change."""
    if not _kernel_works():
        return
    places = [
        (parent, name)
        for parent in model.get_decoder().modules()
        for name, child in parent.named_children()
        if type(child) is torch.nn.Linear
    ]
    # Last, when the others have made room: a head that is the embedding too stays beside its copy.
    places += [
        (model, name) for name, child in model.named_children() if child is model.get_output_embeddings()
    ]
    for done, (parent, name) in enumerate(places):
        work.report("Arranging the weights for this CPU", done / len(places))
        if _fits_float16(getattr(parent, name).weight.detach()):
            setattr(parent, name, CompactLinear(getattr(parent, name)))


def _fits_float16(weight: Tensor) -> bool:
    """A part at a time, in buffers that are used again: fresh memory would take longer than the check."""
    wide = torch.empty(_CHECKED_AT_ONCE)
    narrow = torch.empty_like(wide, dtype=torch.float16)
    error = size = 0.0
    for part in weight.reshape(-1).split(_CHECKED_AT_ONCE):
        change = wide[: len(part)].copy_(narrow[: len(part)].copy_(part)).sub_(part)
        error += float(change @ change)
        size += float(part @ part)
    return error <= _MOST_ERROR**2 * size < math.inf


def _kernel_works() -> bool:
    layer = torch.nn.Linear(8, 8, bias=False)
    torch.nn.init.ones_(layer.weight)
    try:
        return bool((CompactLinear(layer)(torch.ones(1, 8)) == 8).all())
    except (AttributeError, RuntimeError):  # this build of PyTorch lacks it
        return False
