"""What a model's files say of its layers and its origin, to hold an adapter against."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from plimsoll.catalog.inspecting.gguf_header import Value, read_header
from plimsoll.catalog.inspecting.inspection import Unusable
from plimsoll.catalog.inspecting.model_folder import DTYPE_NAMES, read_json_object, weight_files
from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.catalog.shards import shard_names
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.adapter_tensors import plain_name, read_table

_GGUF_NAME = re.compile(r"general\.(name|base_model\.\d+\.(name|repo_url))")


@dataclass(frozen=True)
class Base:
    names: tuple[str, ...]  # its own, and those of the models that it was made from
    # Rows and columns by plain name, with None for what quantisation hides. Empty for pickled weights.
    matrices: Mapping[str, tuple[int | None, int | None]]
    hidden: int = 0
    settings: Mapping[str, Value] = field(default_factory=dict)  # a GGUF file's, without their prefix


def read_base(facts: ModelFacts) -> Base:
    """Where its files do not tell, the load itself will say what is wrong."""
    with contextlib.suppress(OSError, ValueError, Unusable):
        return _read_gguf(facts) if facts.format == "gguf" else _read_folder(facts)
    return Base((facts.name,), {})


def _read_gguf(facts: ModelFacts) -> Base:
    headers = [read_header(facts.path.with_name(name)) for name in shard_names(facts.path.name)]
    metadata, prefix = headers[0].metadata, f"{facts.architecture}."
    return Base(
        (facts.name, *(str(value) for key, value in metadata.items() if _GGUF_NAME.fullmatch(key))),
        {
            tensor.name.removesuffix(".weight"): (tensor.shape[1], tensor.shape[0])
            for header in headers
            for tensor in header.tensors
            if len(tensor.shape) > 1
        },
        read_shape(facts).hidden,
        {key.removeprefix(prefix): value for key, value in metadata.items() if key.startswith(prefix)},
    )


def _read_folder(facts: ModelFacts) -> Base:
    matrices: dict[str, tuple[int | None, int | None]] = {}
    for file in weight_files([path.name for path in facts.path.glob("*.safetensors")]):
        for name, stored in read_table(facts.path / file).items():
            layer, _, part = plain_name(name).rpartition(".")
            if part == "weight" and len(stored.shape) == 2 and stored.shape[1] > 1:
                rows, columns = stored.shape
                if stored.dtype in DTYPE_NAMES:
                    matrices[layer] = (rows, columns)
                else:
                    matrices[layer] = (rows if facts.format == "mlx" else None, None)
            else:
                matrices.setdefault(layer, (None, None))
    origin = read_json_object(facts.path / "config.json").get("_name_or_path")
    names = (facts.name, str(facts.path), *([origin] if origin and isinstance(origin, str) else []))
    return Base(names, matrices, read_shape(facts).hidden)
