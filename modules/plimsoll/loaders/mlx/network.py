"""Building mlx-lm's network for a config, and giving it its weights."""

import contextlib
import copy
import importlib.metadata
from collections.abc import Iterator
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx.utils import tree_flatten, tree_map_with_path
from mlx_lm import utils

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.mlx.config import Config, text_part
from plimsoll.loaders.mlx.limits import LOADED_AT_ONCE
from plimsoll.loaders.mlx.support import foreign_quantisation
from plimsoll.loaders.mlx.weights import Weights

_GROUP_SIZES = (64, 32)
_EMBEDDING_NAMES = ("embed_tokens.weight", "embeddings.weight", "wte.weight")


@contextlib.contextmanager
def plain_failures(facts: ModelFacts) -> Iterator[None]:
    """mlx-lm has no error of its own for a config or weights that do not suit it."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, AssertionError, ArithmeticError) as error:
        reason = " ".join(str(error).split())[:200].rstrip(".,") or type(error).__name__
        way_out = "Download it again" if facts.format == "mlx" else "Try it with --loader transformers"
        raise PlimsollError(
            f"mlx-lm {importlib.metadata.version('mlx-lm')} could not load {facts.name} "
            f"({facts.architecture}): {reason}. {way_out}."
        ) from error


def is_quantised(config: Config) -> bool:
    return bool(config.get("quantization") or foreign_quantisation(config))


def build_network(config: Config, weights: Weights) -> Any:
    """Nothing is evaluated yet. mlx-lm's `load_model` would do, but it reads only safetensors."""
    network_class, arguments_class = utils._get_classes(config)
    network = network_class(arguments_class.from_dict(config))
    weights = {name: copy.copy(array) for name, array in weights.items()}  # `sanitize` changes them
    if config["model_type"] == "gpt2":  # mlx-lm knows only the names in OpenAI's own checkpoints
        weights = {name.removeprefix("transformer."): array for name, array in weights.items()}
    if hasattr(network, "sanitize"):
        weights = network.sanitize(weights)
    if "lm_head.weight" in weights and "lm_head" not in network and _embedding(network) is not None:
        network.lm_head = nn.Linear(*reversed(_embedding(network).weight.shape), bias=False)
    if (foreign := foreign_quantisation(config)).get("quant_method") == "awq":
        weights, _ = utils._transform_awq_weights(weights, foreign)
    if is_quantised(config):
        _expect_quantised(network, weights, config.get("quantization") or {})
    network.load_weights(list(weights.items()), strict=True)
    return network.eval()


def settle_head(config: Config, weights: Weights) -> None:
    """Changes both. As in transformers, a stored head counts unless it is a mere copy of the embedding."""
    head = next((name for name in weights if name.endswith("lm_head.weight")), None)
    if not head:
        if config.get("tie_word_embeddings"):
            text_part(config)["tie_word_embeddings"] = True
        return
    embeddings = (array for name, array in weights.items() if name.endswith(_EMBEDDING_NAMES))
    tied = bool(config.get("tie_word_embeddings")) and not is_quantised(config)
    tied = tied and any(mx.array_equal(weights[head], embedding).item() for embedding in embeddings)
    config["tie_word_embeddings"] = text_part(config)["tie_word_embeddings"] = tied
    if tied:
        del weights[head]


def use_own_head(network: Any) -> None:
    """Call it last. mlx-lm's Gemma 2 and LFM2 always take the embedding for the head, tied or not."""
    if "lm_head" in network and (embedding := _embedding(network)) is not None:
        embedding.as_linear = network.lm_head.__call__


def cast(network: Any, dtype: str) -> None:
    may_cast = getattr(network, "cast_predicate", None) or (lambda path: True)

    def cast_one(path: str, array: Any) -> Any:
        is_float = mx.issubdtype(array.dtype, mx.floating)
        return array.astype(getattr(mx, dtype)) if is_float and may_cast(path) else array

    network.update(tree_map_with_path(cast_one, network.parameters()))


def quantise(network: Any, bits: int) -> Config:
    """Returns the config's `quantization` entry. A layer that no group size divides stays as it is."""
    usual = {"group_size": _GROUP_SIZES[0], "bits": bits, "mode": "affine"}
    entry: Config = dict(usual)
    wish_for = getattr(network, "quant_predicate", None) or (lambda path, layer: True)

    def settings_for(path: str, layer: Any) -> Config | bool:
        if not (hasattr(layer, "to_quantized") and (wish := wish_for(path, layer))):
            return False
        sizes = [size for size in _GROUP_SIZES if layer.weight.shape[-1] % size == 0]
        if not sizes:
            return False
        settings = usual | (wish if isinstance(wish, dict) else {})
        if layer.weight.shape[-1] % settings["group_size"]:
            settings["group_size"] = sizes[0]
        if settings != usual:
            entry[path] = settings
        return settings

    nn.quantize(network, class_predicate=settings_for)
    return entry


def evaluate(network: Any, label: str, work: Work) -> int:
    """A part at a time, so that what is cast or quantised is never all there twice. Returns the bytes."""
    arrays = [array for _, array in tree_flatten(network.parameters())]
    total, done, pending = sum(array.nbytes for array in arrays), 0, []
    work.report(label, 0)
    for array in arrays:
        pending.append(array)
        if (size := sum(waiting.nbytes for waiting in pending)) >= LOADED_AT_ONCE or array is arrays[-1]:
            mx.eval(pending)
            mx.clear_cache()
            done, pending = done + size, []
            work.report(label, done / total)
    return int(total)


def _embedding(network: Any) -> Any:
    return network.get("model", {}).get("embed_tokens")


def _expect_quantised(network: Any, weights: Weights, by_layer: Config) -> None:
    def settings_for(path: str, layer: Any) -> Any:
        if not (hasattr(layer, "to_quantized") and f"{path}.scales" in weights):
            return False
        named = by_layer.get(path)
        return named if isinstance(named, dict) else utils.infer_quant_config(path, layer, weights)

    nn.quantize(network, class_predicate=settings_for)
