"""From the vectors of an input's tokens to one vector, as the modules of sentence-transformers do it."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.embedding.recipe import Step

_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")


def pool(mode: str, tokens: Tensor, skipped: int) -> Tensor:
    """`tokens` has a row for each token and no padding. The first `skipped` do not count."""
    skipped = min(skipped, len(tokens) - 1)
    counted = tokens[skipped:]
    match mode:
        case "cls":
            return counted[0]
        case "lasttoken":
            return counted[-1]
        case "max":
            return counted.amax(0)
        case "mean_sqrt_len_tokens":
            return counted.sum(0).div(len(counted) ** 0.5)
        case "weightedmean":
            weights = torch.arange(skipped + 1, len(tokens) + 1, dtype=tokens.dtype)
            return weights @ counted / weights.sum()
    return counted.mean(0)


def load_step(step: Step) -> Callable[[Tensor], Tensor]:
    match step.kind:
        case "Normalize":
            return lambda vectors: nn.functional.normalize(vectors)
        case "Dense":
            return _dense(step)
        case "LayerNorm":
            weights = _weights(step.folder)
            scale, shift = weights["norm.weight"], weights["norm.bias"]
            return lambda vectors: nn.functional.layer_norm(vectors, scale.shape, scale, shift)
    return lambda vectors: vectors  # dropout is for training


def _dense(step: Step) -> Callable[[Tensor], Tensor]:
    name = str(step.config.get("activation_function", "Tanh")).rpartition(".")[2]
    if name not in _ACTIVATIONS:
        raise PlimsollError(f"Plimsoll does not know the activation {name} of {step.folder}.")
    activation, weights = getattr(nn, name)(), _weights(step.folder)

    def apply(vectors: Tensor) -> Tensor:
        result: Tensor = activation(
            nn.functional.linear(vectors, weights["linear.weight"], weights.get("linear.bias"))
        )
        if not step.config.get("use_residual"):
            return result
        return result + (vectors @ weights["residual.weight"].T if "residual.weight" in weights else vectors)

    return apply


def _weights(folder: Path) -> dict[str, Tensor]:
    if (file := folder / "model.safetensors").is_file():
        weights = load_file(file)
    elif (file := folder / "pytorch_model.bin").is_file():
        weights = torch.load(file, map_location="cpu", weights_only=True)
    else:
        raise PlimsollError(f"{folder} has no weights. Download the model again.")
    return {name: tensor.float() for name, tensor in weights.items()}
