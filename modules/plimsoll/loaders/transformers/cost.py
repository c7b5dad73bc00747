"""What transformers and PyTorch take for a model."""

import bisect
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, Final

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import Layer, ModelShape
from plimsoll.core.units import MIB
from plimsoll.loaders.cost import CHECKPOINTS, Cost, Footprint, looking_bytes
from plimsoll.loaders.transformers import families
from plimsoll.loaders.transformers.placement import KEPT_FREE_ON_A_CARD, keeps_16_bits, maps_in_place
from plimsoll.loaders.transformers.precision import (
    Runtime,
    Traits,
    bits_asked_for,
    count_parameters,
    settle,
)
from plimsoll.options.load import LoadOptions

_BARE_PROCESS = 375 * MIB
_BITSANDBYTES = 30 * MIB
_BYTES_PER_WORD = 900  # the tokenizer's tables, and a row of logits with the sampler's copies
_DRIVER: Final[Mapping[str, int]] = {"cuda": 500 * MIB, "mps": 64 * MIB}  # on each GPU
_DRIVER_ON_HOST: Final[Mapping[str, int]] = {"cuda": 1024 * MIB, "mps": 0}
_QUANTISED_WIDTH: Final[Mapping[int, float]] = {4: 1 / 2 + 4 / 64, 8: 1.0}  # NF4 has a scale for 64 numbers
_LONGEST_SOURCE = 2048  # that is encoded at once, unless a single one is longer
# Freed activations stay in the heap, where those of the next size do not quite fit.
_HEAP_SLACK = 2


def placements(shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Sequence[Mapping[str, Any]]:
    return [{}]  # accelerate places the layers itself


def footprint(facts: ModelFacts, shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Footprint:
    runtime, quantisation = _expected_runtime(hardware), shape.quantisation or None
    traits = Traits(
        shape.family,
        count_parameters(facts, quantisation),
        quantisation,
        supports_sdpa=shape.family not in families.WITHOUT_SDPA,
    )
    settled = settle(options, traits, hardware, runtime)
    options, device = settled.options, settled.device
    bits, cast = bits_asked_for(options), _width(options.dtype) / _width(shape.dtype)
    layers = _layer_bytes(shape, options, unpacks=settled.widens)
    in_place = maps_in_place(facts, settled, any(layer.expert_bytes for layer in shape.layers))
    tower = shape.senses_bytes if _sees(facts) or not in_place else 0  # a mapped one may never be touched
    ends = int(cast * (shape.input_bytes + shape.output_bytes + tower))
    cache, working = cache_bytes(facts, shape, options), _working_bytes(facts, shape, options, device)
    working += looking_bytes(int(cast * tower)) if _sees(facts) else 0
    loading = 0 if in_place else _loading_bytes(facts, shape, bits)
    process = _BARE_PROCESS + _BYTES_PER_WORD * shape.vocabulary + (_BITSANDBYTES if bits else 0)
    count = len(layers)
    if device == "cpu":  # loading is over before there is a cache
        weights = ends + sum(layers)
        if keeps_16_bits(facts, traits, settled, hardware):  # all are float32 at first
            head = 2 * shape.vocabulary * shape.hidden
            kept = ends + sum(layers) // 2 + (head if shape.tied else -head)
            loading = max(weights + loading - kept, 0 if shape.tied else 2 * head)
            weights = kept
        return Footprint(Cost(weights, cache, max(working, loading - cache), process), layers=count)
    drivers = _DRIVER[device] * len(hardware.gpus)
    on_gpu = count
    if device == "cuda":
        room = sum(gpu.free_bytes - KEPT_FREE_ON_A_CARD for gpu in hardware.gpus) - drivers - cache - ends
        # The others are fetched one at a time, and run on the card too, unless they came as bitsandbytes'.
        if sum(layers) > room and quantisation != "bitsandbytes":
            visiting = int(cast * max(layer.weight_bytes for layer in shape.layers))
            on_gpu = bisect.bisect_right(list(accumulate(layers)), room - visiting)
            working += visiting
    # bitsandbytes does not quantise what is offloaded.
    left = sum(cast * layer.weight_bytes for layer in shape.layers[on_gpu:]) if bits else sum(layers[on_gpu:])
    host = Cost(int(left), 0, loading, process + _DRIVER_ON_HOST[device])
    return Footprint(host, Cost(ends + sum(layers[:on_gpu]), cache, working, drivers), on_gpu, count)


def cache_bytes(facts: ModelFacts, shape: ModelShape, options: LoadOptions) -> int:
    """With the context full, for options that are settled."""
    assert options.n_ctx
    n_ctx, width = options.n_ctx, _width(options.dtype)
    if facts.encoder_decoder:  # sources have a pool of half the size
        return width * shape.cache_values * (n_ctx + n_ctx // 2)
    packed = _is_packed(facts, shape, options)

    def tokens(layer: Layer) -> int:
        if packed or not layer.window:
            return n_ctx
        # What a layer keeps is a view of its window and the last batch.
        held = min(n_ctx, layer.window + options.n_batch - 1)
        return min(n_ctx, options.n_seq * held) + CHECKPOINTS * held

    states = 4 * shape.state_values * (options.n_seq + CHECKPOINTS)
    return width * sum(layer.cache_values * tokens(layer) for layer in shape.layers) + states


def _sees(facts: ModelFacts) -> bool:
    return facts.sees and facts.architecture in families.SEEING


def _is_packed(facts: ModelFacts, shape: ModelShape, options: LoadOptions) -> bool:
    """As `methods.choose_caches` will find."""
    return (
        shape.family in families.PACKED
        and not _sees(facts)
        and options.attn_implementation != "flash_attention_2"
        and not any(x.window and x.window * options.n_seq < (options.n_ctx or 0) for x in shape.layers)
    )


def _expected_runtime(hardware: Hardware) -> Runtime:
    """Only the worker can ask PyTorch. A GPU without bfloat16 takes float16, which is no larger."""
    if not hardware.gpus:
        return Runtime()
    if hardware.gpus[0].kind == "metal":
        return Runtime("mps", True)
    return Runtime("cuda", True, (8, 0), has_flash_attention=True)


def _layer_bytes(shape: ModelShape, options: LoadOptions, unpacks: bool) -> list[int]:
    width, stored_width = _width(options.dtype), _width(shape.dtype)
    if shape.quantisation:
        stored = sum(layer.weight_bytes for layer in shape.layers)
        numbers = shape.parameters - (shape.weight_bytes - stored) / stored_width
        factor = max(1.0, numbers * width / max(1, stored)) if unpacks else 1.0
        return [int(layer.weight_bytes * factor) for layer in shape.layers]
    # bitsandbytes quantises only linear layers, which stacked experts are not.
    linear = _QUANTISED_WIDTH.get(bits_asked_for(options) or 0, width)
    return [
        int(((layer.weight_bytes - layer.expert_bytes) * linear + layer.expert_bytes * width) / stored_width)
        for layer in shape.layers
    ]


def _loading_bytes(facts: ModelFacts, shape: ModelShape, bits: int | None) -> int:
    """What is held beside the converted weights. A pickled checkpoint is all mapped at once."""
    if facts.format == "pytorch":
        return facts.size_bytes
    return shape.largest_tensor_bytes + max(layer.expert_bytes for layer in shape.layers)


def _working_bytes(facts: ModelFacts, shape: ModelShape, options: LoadOptions, device: str) -> int:
    """One layer's activations for a batch at the end of the context."""
    assert options.n_ctx
    width, batch, keys = _width(options.dtype), min(options.n_batch, options.n_ctx), options.n_ctx
    packed = _is_packed(facts, shape, options)
    if facts.encoder_decoder:
        keys = min(keys, facts.trained_context or 512)
        batch = min(options.n_ctx, max(keys, _LONGEST_SOURCE))
    per_token = width * (3 * shape.feed_forward + 4 * shape.hidden) + 8 * shape.hidden + 4 * shape.scan_values
    per_pair = (8 if packed else 1) + 2 * width  # the mask, and what it is made from
    if options.attn_implementation == "eager" or facts.encoder_decoder or device == "mps":
        per_pair += shape.heads * (8 + width)
    # transformers' own cache grows by copying a layer, and keys that heads share are spelt out for each.
    copies = 0 if packed and device == "cpu" else max(2 * shape.expanded_values, 4 * shape.hidden)
    attention = keys * (batch * per_pair + width * copies) if shape.cache_values else 0
    unpacked = 4 * shape.hidden * shape.feed_forward if shape.quantisation or bits_asked_for(options) else 0
    return (_HEAP_SLACK if device == "cpu" else 1) * batch * per_token + attention + unpacked


def _width(dtype: str | None) -> int:
    return 4 if dtype == "float32" else 2
