"""A Hugging Face folder's shape, from config.json and the safetensors headers alone."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from plimsoll.catalog.inspecting.folder_config import FolderConfig
from plimsoll.catalog.inspecting.inspection import Unusable
from plimsoll.catalog.inspecting.model_folder import DTYPE_NAMES, LONGEST_JSON, read_json_object, weight_files
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import MOST_LAYERS, Layer, ModelShape

_GUESSED_STATE_ROWS = 128
_LAYER = re.compile(r"(?:^|\.)(?:layers|h|blocks|block)\.(\d{1,4})\.")
_SENSES = re.compile(r"vision|visual|audio|multi_?modal|connector|image")
_EMBEDDING = re.compile(r"(embed_tokens\w*|embeddings?|wte|embed_in|shared)\.\w+$")
_HEAD = re.compile(r"(^|\.)(lm_head|embed_out|head)\.")
_EXPERT = re.compile(r"\.(experts|switch_mlp)\.|block_sparse_moe\.(input|output)_linear")
_RECURRENT = re.compile(r"A_log|conv1d|conv_1d|\.conv\.|time_decay|time_mix")
_BOOKKEEPING = re.compile(r"scale|biases$|qzeros$|g_idx$|absmax$|quant_(map|state)|SCB$|zero_point$")
_STORED_BUFFER = re.compile(r"\.(attn|attention)\.(masked_)?bias$|inv_freq$")


@dataclass(frozen=True)
class _Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    size_bytes: int


def read_folder_shape(facts: ModelFacts) -> ModelShape:
    """The files may end after their headers. Raises ValueError or OSError."""
    try:
        config = FolderConfig(read_json_object(facts.path / "config.json"))
    except (Unusable, PlimsollError, TypeError) as error:
        raise ValueError(str(error)) from error
    if not (0 < config.layer_count <= MOST_LAYERS and config.hidden):
        raise ValueError("config.json does not give the model's dimensions")
    tensors = _read_headers(facts.path)
    shape = _from_tensors(config, tensors) if tensors else None
    shape = shape or _from_size(config, facts.size_bytes)
    recurs = bool(shape.state_values)
    recurrence = config.recurrence() if recurs else None
    return replace(
        shape,
        hidden=config.hidden,
        feed_forward=config.feed_forward,
        heads=config.heads,
        vocabulary=shape.vocabulary or config.number("vocab_size"),
        family=config.family,
        quantisation=config.quantisation,
        expanded_values=config.expanded_values,
        scan_values=recurrence[1] if recurrence else 0,
        rough=shape.rough or (recurs and not recurrence) or not (recurs or shape.cache_values),
    )


def _read_headers(folder: Path) -> list[_Tensor]:
    """Nothing where the weights are pickled, absent or damaged."""
    tensors = []
    try:
        for name in weight_files([file.name for file in folder.glob("*.safetensors")]):
            with (folder / name).open("rb") as file:
                header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), LONGEST_JSON)))
            for key, entry in header.items():
                if key != "__metadata__" and not _STORED_BUFFER.search(key):
                    start, end = map(int, entry["data_offsets"])
                    shape = tuple(map(int, entry["shape"]))
                    tensors.append(_Tensor(key, str(entry["dtype"]), shape, max(0, end - start)))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        return []
    return tensors


def _from_tensors(config: FolderConfig, tensors: Sequence[_Tensor]) -> ModelShape | None:
    """None if the layers cannot be told by their names."""
    parts: defaultdict[str, list[_Tensor]] = defaultdict(list)
    blocks: defaultdict[tuple[bool, int], list[_Tensor]] = defaultdict(list)
    for tensor in tensors:
        if _SENSES.search(tensor.name):
            parts["senses"].append(tensor)
        elif layer := _LAYER.search(tensor.name):
            decodes = not config.encoder_decoder or "decoder" in tensor.name
            # Layers for drafting tokens come after the last, or under a name of their own. None is loaded.
            if not decodes or (int(layer[1]) < config.layer_count and "mtp." not in tensor.name):
                blocks[decodes, int(layer[1])].append(tensor)
        else:
            kind = "input" if _EMBEDDING.search(tensor.name) else "head" if _HEAD.search(tensor.name) else ""
            parts[kind].append(tensor)
    if sum(decodes for decodes, _ in blocks) < config.layer_count:
        return None
    used = [*parts["input"], *parts["head"], *parts[""], *(x for block in blocks.values() for x in block)]
    by_type: Counter[str] = Counter()
    for tensor in used:
        by_type[tensor.dtype] += tensor.size_bytes
    floats = [DTYPE_NAMES[name] for name, _ in by_type.most_common() if name in DTYPE_NAMES]
    embedding = max(parts["input"], key=lambda tensor: tensor.size_bytes, default=None)
    return ModelShape(
        layers=tuple(
            _layer(config, index, block) if decodes else Layer(_bytes(block))
            for (decodes, index), block in sorted(blocks.items())
        ),
        input_bytes=_bytes(parts["input"]),
        output_bytes=_bytes(parts["head"]) + _bytes(parts[""]),
        tied=not parts["head"],
        input_type=embedding.dtype if embedding else "",
        parameters=sum(_numbers(tensor, config.bits) for tensor in used),
        bytes_by_type=dict(by_type),
        largest_tensor_bytes=max(tensor.size_bytes for tensor in used),
        vocabulary=embedding.shape[0] if embedding and embedding.shape else 0,
        dtype=floats[0] if floats else "bfloat16",
        senses_bytes=_bytes(parts["senses"]),
    )


def _layer(config: FolderConfig, index: int, tensors: Sequence[_Tensor]) -> Layer:
    # The tensors show what config.json may leave to a default, or give layer by layer.
    keys = next((x.shape for x in tensors if x.name.endswith("self_attn.k_proj.weight")), ())
    recurs = config.recurs(index) or any(_RECURRENT.search(tensor.name) for tensor in tensors)
    attends = config.attends(index) and (not recurs or config.recurs(index))
    is_matrix = len(keys) == 2 and keys[1] > 1  # bitsandbytes stores it as one column
    return replace(
        _with_caches(config, index, attends, recurs, 2 * keys[0] if is_matrix else config.cache_values),
        weight_bytes=_bytes(tensors),
        expert_bytes=_bytes([tensor for tensor in tensors if _EXPERT.search(tensor.name)]),
    )


def _with_caches(config: FolderConfig, index: int, attends: bool, recurs: bool, cache_values: int) -> Layer:
    attends = attends and index < config.layer_count - config.number("num_kv_shared_layers")
    state, _ = config.recurrence() or (config.hidden * _GUESSED_STATE_ROWS, 0)
    return Layer(
        0,
        cache_values=cache_values if attends else 0,
        window=config.window(index) if attends else None,
        state_values=state if recurs else 0,
    )


def _from_size(config: FolderConfig, size_bytes: int) -> ModelShape:
    """Without headers. The layers share evenly what the embeddings leave of the files' size."""
    dtype = config.dtype if config.dtype in DTYPE_NAMES.values() else "float32"
    width = 4 if dtype == "float32" else 2
    is_packed = config.quantisation == "mlx"
    table = config.number("vocab_size") * config.hidden * (config.bits if is_packed else 8 * width) // 8
    table = min(table, size_bytes // (1 if config.tied else 2))
    tables = table * (1 if config.tied else 2)
    each, rest = divmod(size_bytes - tables, config.layer_count)
    attention = 3 * config.hidden**2 * (config.bits or 8 * width) // 8
    layers = tuple(
        replace(
            _with_caches(config, index, config.attends(index), config.recurs(index), config.cache_values),
            weight_bytes=each,
            expert_bytes=max(0, each - attention) if config.experts > 1 else 0,
        )
        for index in range(config.layer_count)
    )
    return ModelShape(
        layers,
        input_bytes=table,
        output_bytes=tables - table + rest,
        tied=config.tied,
        input_type="U32" if is_packed else {name: key for key, name in DTYPE_NAMES.items()}[dtype],
        parameters=tables // width + (size_bytes - tables) * 8 // (config.bits or 8 * width),
        largest_tensor_bytes=table,
        dtype=dtype,
    )


def _numbers(tensor: _Tensor, bits: int) -> int:
    """The parameters that it stands for. A quantised model packs several in an integer."""
    if bits and _BOOKKEEPING.search(tensor.name):
        return 0
    return tensor.size_bytes * 8 // bits if bits and tensor.dtype[:1] in "IU" else math.prod(tensor.shape)


def _bytes(tensors: Sequence[_Tensor]) -> int:
    return sum(tensor.size_bytes for tensor in tensors)
