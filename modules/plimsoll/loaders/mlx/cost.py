"""What MLX takes for a model."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import Layer, ModelShape
from plimsoll.core.units import MIB
from plimsoll.loaders.cost import CHECKPOINTS, Cost, Footprint
from plimsoll.loaders.mlx.limits import CACHE_STEP, LOADED_AT_ONCE, memory_limits
from plimsoll.loaders.mlx.precision import Precision, settle_precision
from plimsoll.options.load import LoadOptions

_BARE_PROCESS = 112 * MIB
_PYTORCH = 200 * MIB  # which reads a pickled checkpoint
_BYTES_PER_WORD = 900  # the tokenizer's tables, and a row of logits with the sampler's copies
_DRIVER: Final[Mapping[str, int]] = {"metal": 64 * MIB, "cuda": 500 * MIB}
_CACHE_BITS: Final[Mapping[str, int]] = {"q8_0": 8, "q4_0": 4}
_GROUP = 64  # numbers that share a scale and a bias
# mlx-lm caches their latent attention for each head, not compressed.
_EXPANDS_LATENTS = ("deepseek_v2", "minicpm3", "youtu_llm")
# Their attention cannot read a quantised cache; nor can any that reads compressed latents.
_PLAIN_CACHE_ONLY = ("gemma2", "gpt_oss")
# Their windows are put back by the loader, and only where they are shorter than the context.
_WINDOWS_IGNORED = ("gemma2", "qwen2", "qwen3")


def placements(shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Sequence[Mapping[str, Any]]:
    return [{}]  # all of it lies on the GPU, if there is one


def footprint(facts: ModelFacts, shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Footprint:
    precision = settle_precision(
        options,
        shape.dtype,
        quantised=bool(shape.quantisation),
        recurrent=bool(shape.scan_values),
        on_gpu=bool(hardware.gpus),
    )
    width = _width(precision.dtype)
    weights, cache = _weight_bytes(shape, precision), cache_bytes(shape, options, width)
    running = _working_bytes(shape, options, width, bool(hardware.gpus))
    # Freed buffers are kept for a while, up to a limit. A cache that grows frees its shorter self.
    outgrown = int(cache * max(0, 1 - CACHE_STEP / (options.n_ctx or 1)))
    running += min(memory_limits(hardware, hardware.metal_limit_bytes).buffer_cache_bytes, running + outgrown)
    compute = max(running, _loading_bytes(facts, shape, weights) - cache)
    process = _BARE_PROCESS + _BYTES_PER_WORD * shape.vocabulary + _PYTORCH * (facts.format == "pytorch")
    count = len(shape.layers)
    if not hardware.gpus:
        return Footprint(Cost(weights, cache, compute, process), layers=count)
    gpu = Cost(weights, cache, compute, _DRIVER[hardware.gpus[0].kind])
    return Footprint(Cost(runtime=process), gpu, count, count)


def cache_bytes(shape: ModelShape, options: LoadOptions, width: int) -> int:
    """With the context full. `width` is the bytes of a number of the weights' type."""
    assert options.n_ctx
    n_ctx, bits = options.n_ctx, _cache_bits(shape, options)
    cells = -(-n_ctx // CACHE_STEP) * CACHE_STEP
    expands = shape.family in _EXPANDS_LATENTS
    always_rotates = shape.family not in _WINDOWS_IGNORED and not all(x.window for x in shape.layers)

    def held(layer: Layer) -> float:
        values = shape.expanded_values if expands else layer.cache_values
        if not (layer.window and (layer.window < n_ctx or always_rotates)):
            return values * cells * _bytes_per_number(bits, width)
        each = min(cells, layer.window + options.n_batch - 1)  # after a batch, it holds that as well
        return values * width * (min(cells, options.n_seq * each) + CHECKPOINTS * each)

    return int(sum(map(held, shape.layers))) + 4 * shape.state_values * (options.n_seq + CHECKPOINTS)


def _cache_bits(shape: ModelShape, options: LoadOptions) -> int | None:
    compressed = shape.expanded_values and shape.family not in _EXPANDS_LATENTS
    return (
        None if compressed or shape.family in _PLAIN_CACHE_ONLY else _CACHE_BITS.get(options.cache_type or "")
    )


def _weight_bytes(shape: ModelShape, precision: Precision) -> int:
    width, stored_width = _width(precision.dtype), _width(shape.dtype)
    if not shape.quantisation:
        return int(shape.weight_bytes / stored_width * _bytes_per_number(precision.bits, width))
    floats = sum(shape.bytes_by_type.get(name, 0) for name in ("F32", "BF16", "F16"))
    return shape.weight_bytes - floats + floats * width // stored_width


def _loading_bytes(facts: ModelFacts, shape: ModelShape, weights: int) -> int:
    """What is held beside the weights: the part being converted, or the experts being stacked."""
    if facts.format == "pytorch":  # it is mapped, and copied whole
        return max(facts.size_bytes, 2 * facts.size_bytes - weights)
    stacked = 0 if facts.format == "mlx" else max(layer.expert_bytes for layer in shape.layers)
    if weights == shape.weight_bytes:
        return stacked
    # The embeddings come first, while there is room. A head of its own comes last.
    table = shape.largest_tensor_bytes - (weights if shape.tied else 0)
    return max(stacked, table, LOADED_AT_ONCE)


def _working_bytes(shape: ModelShape, options: LoadOptions, width: int, on_gpu: bool) -> int:
    """One layer's activations for a batch at the end of the context."""
    assert options.n_ctx
    batch = min(options.n_batch, options.n_ctx)
    per_token = width * (3 * shape.feed_forward + 6 * shape.hidden) + 4 * shape.scan_values
    # Metal's fused attention, which holds no scores, takes neither a quantised cache nor wide heads.
    narrow = not shape.expanded_values and not shape.family.startswith("gemma")
    fused = on_gpu and narrow and not _cache_bits(shape, options)
    scores = 0 if fused or not shape.cache_values else 2 * width * shape.heads * options.n_ctx
    return batch * (per_token + scores)


def _bytes_per_number(bits: int | None, width: int) -> float:
    return bits / 8 + 2 * width / _GROUP if bits else width


def _width(dtype: str) -> int:
    return 4 if dtype == "float32" else 2
