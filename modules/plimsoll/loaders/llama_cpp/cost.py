"""What llama.cpp takes for a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import Layer, ModelShape
from plimsoll.core.units import MIB
from plimsoll.loaders.cost import BYTES_PER_CACHE_VALUE, CHECKPOINTS, Cost, Footprint, looking_bytes
from plimsoll.options.load import LoadOptions

_BARE_PROCESS = 62 * MIB
_BYTES_PER_WORD = 350  # the vocabulary's tables, and a row of logits with the sampler's copies
_METAL_DRIVER = 64 * MIB
_CARD_DRIVER = 400 * MIB  # on each card, and as much again in RAM
_OPERATIONS_PER_CHUNK = 400e9  # what one fast core does in the two seconds that a chunk of a prompt may take
_TILE_WITH_REST = 128  # however slow, a chunk may be a tile of attention, and the rest of a prompt
_CONTEXT_STEP = 256  # llama.cpp rounds the context up to this


def placements(shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Sequence[Mapping[str, Any]]:
    hardware = _in_use(hardware, options)
    count = len(shape.layers)
    layers = options.n_gpu_layers
    in_ram = count if options.cpu_moe else options.n_cpu_moe
    ladder: Sequence[tuple[int | None, int]]
    if not hardware.gpus:
        ladder = [(layers, in_ram or 0)]
    else:
        # A layer's experts are most of its size and little of its work, so they leave the GPU first.
        moves_experts = (
            in_ram is None and not hardware.unified_memory and any(x.expert_bytes for x in shape.layers)
        )
        experts = list(range(count + 1)) if moves_experts else [in_ram or 0]
        most = count + 1 if layers is None else min(layers, count + 1)
        fewer = range(count, 0, -1) if layers is None else ()
        ladder = [(most, kept) for kept in experts] + [(on_gpu, experts[-1]) for on_gpu in fewer]
    repacks = _repacked_share(shape, hardware) > 0

    def maps(on_gpu: int | None, kept: int) -> bool:
        # Weights that are rearranged for the CPU would be held twice: once mapped, once rearranged.
        all_on_gpu = bool(hardware.gpus) and on_gpu == count + 1 and not kept
        return options.mmap if options.mmap is not None else all_on_gpu or not repacks

    return [
        {"n_gpu_layers": on_gpu, "n_cpu_moe": kept, "mmap": maps(on_gpu, kept)} for on_gpu, kept in ladder
    ]


def footprint(facts: ModelFacts, shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Footprint:
    assert options.n_ctx and options.cache_type
    hardware = _in_use(hardware, options)
    count = len(shape.layers)
    gpu_layers = min(options.n_gpu_layers or 0, count + 1) if hardware.gpus else 0
    first = count + 1 - gpu_layers  # the output layer goes to the GPU first, then the layers from the last
    cells = -(-options.n_ctx // _CONTEXT_STEP) * _CONTEXT_STEP

    def cache(layers: Sequence[Layer]) -> int:
        per_token = (
            sum(layer.cache_values for layer in layers) * BYTES_PER_CACHE_VALUE[options.cache_type or ""]
        )
        return int(per_token * cells) + 4 * options.n_seq * sum(layer.state_values for layer in layers)

    batch = min(options.n_batch, cells)
    gpu = Cost()
    moved = shared = 0
    if gpu_layers:
        kept_in_ram = sum(layer.expert_bytes for layer in shape.layers[first : options.n_cpu_moe or 0])
        moved = shape.output_bytes + sum(layer.weight_bytes for layer in shape.layers[first:]) - kept_in_ram
        # Embeddings that are also the output layer are copied to the GPU, unless Metal can use their pages.
        tied = shape.input_bytes if shape.tied else 0
        shared = tied if hardware.apple_silicon and options.mmap else 0
        gpu = Cost(
            weights=moved + tied,
            cache=cache(shape.layers[first:]),
            compute=_compute_buffer(shape, options, batch, cells) * len(hardware.gpus),
            runtime=_METAL_DRIVER if hardware.apple_silicon else _CARD_DRIVER * len(hardware.gpus),
        )
    weights = shape.weight_bytes - shape.on_demand_bytes - moved
    output_is_input = shape.tied and not gpu_layers
    if options.mmap:
        doubled = _repacked_share(shape, hardware) * max(
            0, weights - (0 if output_is_input else shape.input_bytes)
        )
    else:  # embeddings are also kept as they are, to be looked up
        doubled = (
            shape.input_bytes if output_is_input and shape.input_type in _repacked_types(hardware) else 0
        )
    if not hardware.gpus:  # RAM is taken only where it is touched
        batch = min(batch, _largest_chunk_on_cpu(shape, options))
    host = Cost(
        weights=weights - shared + int(doubled),
        cache=cache(shape.layers[:first]) + 4 * CHECKPOINTS * shape.state_values,
        compute=_compute_buffer(shape, options, batch, cells) if first else _inputs(shape, batch, cells),
        runtime=_BARE_PROCESS
        + _BYTES_PER_WORD * shape.vocabulary
        + (_CARD_DRIVER if hardware.gpus and not hardware.apple_silicon else 0),
    )
    projector = Cost(weights=shape.senses_bytes, compute=looking_bytes(shape.senses_bytes))
    host, gpu = (host, gpu + projector) if gpu_layers else (host + projector, gpu)
    return Footprint(host, gpu, gpu_layers, count + 1)


def _in_use(hardware: Hardware, options: LoadOptions) -> Hardware:
    return replace(hardware, gpus=()) if options.n_gpu_layers == 0 else hardware


def _largest_chunk_on_cpu(shape: ModelShape, options: LoadOptions) -> int:
    if not shape.parameters or any(layer.expert_bytes for layer in shape.layers):
        return options.n_batch
    return max(_TILE_WITH_REST, int(_OPERATIONS_PER_CHUNK * (options.threads or 1) / (2 * shape.parameters)))


def _compute_buffer(shape: ModelShape, options: LoadOptions, batch: int, cells: int) -> int:
    """One layer's activations for a batch, in float32: the buffer is used again for each layer."""
    values = 3 * shape.feed_forward + 2 * shape.hidden
    if options.flash_attention is False and options.cache_type == "f16" and shape.cache_values:
        values += (shape.heads + 1) * cells  # each head's scores against the whole context, and their mask
    return 4 * batch * values + _inputs(shape, batch, cells)


def _inputs(shape: ModelShape, batch: int, cells: int) -> int:
    mask = 2 * cells if shape.cache_values else 0
    return batch * (4 * shape.hidden + mask)


def _repacked_share(shape: ModelShape, hardware: Hardware) -> float:
    repacked = sum(shape.bytes_by_type.get(name, 0) for name in _repacked_types(hardware))
    return repacked / max(1, sum(shape.bytes_by_type.values()))


def _repacked_types(hardware: Hardware) -> set[str]:
    """Matrices of these types are rearranged by ggml for this CPU's vector instructions."""
    features = hardware.cpu_features
    if hardware.gpus and not hardware.apple_silicon:
        return set()  # they are kept as they are, to be sent to the card for reading prompts
    if hardware.apple_silicon or "asimddp" in features:
        return {"Q4_0", "Q4_K", "Q5_K", "Q6_K", "Q8_0", "IQ4_NL", "MXFP4"}
    if "avx2" in features or hardware.system == "Darwin":
        return {"Q4_0", "Q4_K", "IQ4_NL", "MXFP4"} | ({"Q2_K"} if "avx512f" in features else set())
    return set()
