"""What an adapter's files say of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from plimsoll.catalog.adapters import features
from plimsoll.catalog.adapters.finding import CONFIG, WEIGHTS
from plimsoll.catalog.inspecting.gguf_header import BadHeader, read_header
from plimsoll.catalog.inspecting.inspection import Unusable, read_opening, require_size
from plimsoll.catalog.inspecting.model_folder import read_json_object
from plimsoll.loaders.adapter_tensors import find_pairs, plain_name, read_table

Dimensions = tuple[int, int]  # a layer's outputs and inputs; an embedding's inputs are its vocabulary
GGUF_EMBEDDING = "token_embd"


@dataclass(frozen=True)
class AdapterFacts:
    weights: Path
    config: Path | None  # a GGUF file has none
    base: str  # the model that it says it was made for
    size_bytes: int  # in memory
    layers: Mapping[str, Dimensions] = field(default_factory=dict)  # none while its weights are pickled
    embeddings: frozenset[str] = frozenset()  # of `layers`
    architecture: str = ""  # a GGUF file's
    notices: tuple[str, ...] = ()

    @property
    def is_pickled(self) -> bool:
        return self.weights.suffix == ".bin"


def adapter_files(path: Path) -> tuple[Path, Path | None]:
    """Its weights and its config. Raises Unusable."""
    if not path.is_dir():
        return path, None
    if not (path / CONFIG).exists():
        raise Unusable(f"{path} has no {CONFIG}. Name an adapter's folder, or its GGUF file.")
    if not (weights := next((path / name for name in WEIGHTS if (path / name).exists()), None)):
        raise Unusable(f"{path} has no {WEIGHTS[0]}. Save or download it again.")
    return weights, path / CONFIG


def read_adapter(weights: Path, config: Path | None) -> AdapterFacts:
    """Raises Unusable or OSError."""
    read_opening(weights)
    return _read_folder(weights, config) if config else _read_gguf(weights)


def _read_folder(weights: Path, config_path: Path) -> AdapterFacts:
    config = read_json_object(config_path)
    features.check_config(config)
    base = str(config.get("base_model_name_or_path") or config.get("model") or "")
    facts = AdapterFacts(weights, config_path, base, weights.stat().st_size)
    if facts.is_pickled:
        return facts
    try:
        table = read_table(weights)
    except ValueError:
        raise Unusable(f"{weights.name} has a damaged header. Save or download it again.") from None
    require_size(weights, max((stored.end for stored in table.values()), default=0))
    pairs, others = find_pairs(table)
    notices = features.check_tensors(config, pairs, others)
    return replace(
        facts,
        size_bytes=sum(4 * pair.rank * sum(pair.dimensions) for pair in pairs.values()),
        layers={plain_name(layer): pair.dimensions for layer, pair in pairs.items()},
        embeddings=frozenset(plain_name(layer) for layer, pair in pairs.items() if pair.is_embedding),
        notices=tuple(notices),
    )


def _read_gguf(path: Path) -> AdapterFacts:
    try:
        header = read_header(path)
    except BadHeader as error:
        raise Unusable(f"{path.name} {error}. Name an adapter's folder, or its GGUF file.") from None
    metadata = header.metadata
    if (metadata.get("general.type"), metadata.get("adapter.type")) != ("adapter", "lora"):
        raise Unusable(f"{path.name} is not a LoRA adapter. If it is a whole model, load it as the model.")
    if "adapter.alora.invocation_tokens" in metadata:
        raise Unusable(f"It is an activated LoRA, which Plimsoll does not apply. {features.MERGE}")
    require_size(path, header.whole_size)
    shapes = {tensor.name: tensor.shape for tensor in header.tensors}
    layers = {}
    for name in shapes:
        layer = name.removesuffix(".weight.lora_a").removesuffix(".weight.lora_b")
        down, up = (shapes.get(f"{layer}.weight.lora_{half}", ()) for half in "ab")
        if min(len(down), len(up)) < 2:  # llama.cpp would pass over a norm without a word
            raise Unusable(
                f"It holds more than LoRA's pairs, such as {name}, which llama.cpp does not apply. "
                f"{features.MERGE}"
            )
        layers[layer] = (up[1], down[1] if layer == GGUF_EMBEDDING else down[0])
    if not layers:
        raise Unusable("It has no weights in it. Convert or download it again.")
    return AdapterFacts(
        path,
        None,
        str(metadata.get("general.base_model.0.repo_url") or metadata.get("general.base_model.0.name") or ""),
        sum(tensor.size_bytes for tensor in header.tensors),
        layers,
        frozenset({GGUF_EMBEDDING} & layers.keys()),
        str(metadata.get("general.architecture", "")),
    )
