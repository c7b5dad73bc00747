"""Tensors into and out of a flat state, bit for bit. NumPy has no bfloat16, so they go as bytes."""

import torch

from plimsoll.loaders.flat_state import Form
from plimsoll.loaders.heavy import State
from plimsoll.loaders.transformers.caches import Tensor


def form_of(tensor: Tensor, axis: int = 0, tokens: int | None = None) -> Form:
    """As it is, or as it would be with so many tokens along `axis`."""
    shape = list(tensor.shape)
    if tokens is not None:
        shape[axis] = tokens
    return Form(str(tensor.dtype), tensor.element_size(), tuple(shape))


def put(tensor: Tensor, place: State) -> None:
    if len(place):
        torch.from_numpy(place).view(tensor.dtype).view(tensor.shape).copy_(tensor)


def taken(place: State, form: Form, like: Tensor) -> Tensor:
    """A copy, in the type and on the device of `like`."""
    tensor = torch.empty(form.shape, dtype=like.dtype)
    tensor.view(-1).view(torch.uint8).numpy()[:] = place
    return tensor.to(like.device)
