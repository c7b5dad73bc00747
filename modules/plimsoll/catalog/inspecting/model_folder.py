"""The facts of a model that is a Hugging Face folder."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

from plimsoll.catalog.inspecting.inspection import (
    Incomplete,
    Inspection,
    Unusable,
    faulty,
    not_a_language_model,
    positive,
    read_opening,
    require_present,
    require_size,
)
from plimsoll.catalog.inspecting.recommended import from_generation_config
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.embedding.recipe import read_recipe

LONGEST_JSON = 100 * 1024**2  # the limit that safetensors sets on its header
DTYPE_NAMES: Final[Mapping[str, str]] = {"BF16": "bfloat16", "F16": "float16", "F32": "float32"}
_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "n_ctx", "max_seq_len", "seq_length")
_LAYER_KEYS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers")
_WRITES_TEXT = re.compile(r"(CausalLM|LMHead(Model)?|ConditionalGeneration|ChatModel|ChatGLMModel)$")
_HEARS_OR_SPEAKS = re.compile(r"whisper|speech|moonshine|musicgen|tts|^csm$|^dia$|^blip$|pix2struct")
_PROCESSOR_FILES = frozenset({"preprocessor_config.json", "processor_config.json"})
_LONGEST_PICKLE = 4 * 1024**2  # it holds no weights, only their names and shapes
_TOWER = re.compile(r"vision|visual|image")
_TOKENIZER_FILE = re.compile(r"tokenizer.*\.(json|model)|vocab\..*|spiece\.model|.*\.tiktoken|tekken\.json")
# In the order in which transformers and mlx-lm prefer them.
_WEIGHT_FILES = (
    r"model\.safetensors",
    r"model(\.safetensors)?-\d+-of-\d+\.safetensors",
    r"pytorch_model\.bin",
    r"pytorch_model-\d+-of-\d+\.bin",
    r"(?!adapter_).*\.safetensors",
)


def weight_files(names: Collection[str]) -> list[str]:
    """Of the files in a folder, one complete copy of the weights."""
    for pattern in _WEIGHT_FILES:
        if found := sorted(name for name in names if re.fullmatch(pattern, name) and name[0] != "."):
            return found
    return []


def is_model_folder(names: Collection[str]) -> bool:
    return "config.json" in names and bool(weight_files(names))


def inspect_folder(path: Path) -> Inspection:
    facts = ModelFacts(path.name, path, "safetensors")
    try:
        names = {file.name for file in path.iterdir()}
        if "adapter_config.json" in names and not weight_files(names):
            return not_a_language_model(facts, "an adapter")
        weights = [path / name for name in weight_files(names)]
        facts = replace(
            facts,
            format="pytorch" if weights and weights[0].suffix == ".bin" else "safetensors",
            size_bytes=sum(file.stat().st_size for file in weights if file.exists()),
        )
        config = read_json_object(path / "config.json")
        facts = _with_config(facts, config)
        facts = replace(facts, sees="vision_config" in config and bool(names & _PROCESSOR_FILES))
        with contextlib.suppress(Unusable, OSError):  # a model can do without this file
            recommended = from_generation_config(read_json_object(path / "generation_config.json"))
            facts = replace(facts, recommended_sampling=recommended)
        if "modules.json" in names:  # of sentence-transformers
            facts = replace(facts, kind="embedding", encoder_decoder=False)
            facts = _with_recipe(facts)
        elif what := _other_kind(config):
            return not_a_language_model(facts, what)
        if not weights:
            raise Incomplete(f"{path} has no weights (model.safetensors). Download the model again.")
        require_present(_expected_weights(weights))
        dtype, tensor_names = _check_weights(weights)
        # A fine-tune may have dropped its tower and kept the config.
        if tensor_names and not any(map(_TOWER.search, tensor_names)):
            facts = replace(facts, sees=False)
        facts = replace(facts, quant=_quantisation(config) or dtype or facts.quant)
        # Checkpoints in mamba_ssm's layout have neither a model_type nor a tokenizer of their own.
        if "model_type" in config and not any(map(_TOKENIZER_FILE.fullmatch, names)):
            raise Incomplete(f"{path} has no tokenizer. Add tokenizer.json from the model's repository.")
    except (Unusable, OSError) as error:
        return faulty(facts, error)
    return Inspection(facts)


def read_json_object(path: Path) -> dict[str, Any]:
    """Raises Unusable or OSError."""
    read_opening(path)
    with path.open("rb") as file:
        return _parse_object(file.read(LONGEST_JSON), path.name)


def _parse_object(data: bytes, what: str) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"{what} is not valid JSON ({error}). Mend it, or download it again.") from None
    if not isinstance(value, dict):
        raise Unusable(f"{what} is not a JSON object. Mend it, or download it again.")
    return value


def _with_config(facts: ModelFacts, config: Mapping[str, Any]) -> ModelFacts:
    text_config = config.get("text_config")
    values = {**config, **text_config} if isinstance(text_config, dict) else config
    return replace(
        facts,
        format="mlx" if isinstance(config.get("quantization"), dict) else facts.format,
        architecture=_text(config.get("model_type")) or ("mamba" if _is_mamba_ssm(config) else None),
        quant=_text(values.get("dtype")) or _text(values.get("torch_dtype")),
        trained_context=next(filter(None, (positive(values.get(key)) for key in _CONTEXT_KEYS)), None),
        n_layers=next(filter(None, (positive(values.get(key)) for key in _LAYER_KEYS)), None),
        encoder_decoder=config.get("is_encoder_decoder") is True,
    )


def _with_recipe(facts: ModelFacts) -> ModelFacts:
    try:
        limits = [read_recipe(facts.path).longest_input, facts.trained_context]
    except PlimsollError as error:
        raise Unusable(str(error)) from None
    except FileNotFoundError as error:
        raise Incomplete(f"{error.filename} is missing. Download the model again to complete it.") from None
    return replace(facts, trained_context=min(filter(None, limits), default=None))


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _is_mamba_ssm(config: Mapping[str, Any]) -> bool:
    return "d_model" in config and "n_layer" in config


def _other_kind(config: Mapping[str, Any]) -> str | None:
    model_type, classes = _text(config.get("model_type")), config.get("architectures")
    if _HEARS_OR_SPEAKS.search(model_type or ""):
        return f"a model for sound or images ({model_type})"
    if isinstance(classes, list) and classes:
        return None if any(_WRITES_TEXT.search(str(name)) for name in classes) else f"a {classes[0]}"
    if _is_mamba_ssm(config) or (model_type and "vocab_size" in config and "bert" not in model_type):
        return None
    return "a folder of an unknown kind"


def _quantisation(config: Mapping[str, Any]) -> str | None:
    settings = config.get("quantization") or config.get("quantization_config")
    if not isinstance(settings, dict):
        return None
    bits = positive(settings.get("bits")) or next(
        (n for n in (4, 8) if settings.get(f"load_in_{n}bit")), None
    )
    return (
        " ".join(filter(None, [_text(settings.get("quant_method")), f"{bits}-bit" if bits else None])) or None
    )


def _expected_weights(present: list[Path]) -> list[Path]:
    if len(present) == 1 and "-of-" not in present[0].name:
        return present  # a merged or quantised copy often keeps the index of its source
    folder = present[0].parent
    index = folder / (
        "pytorch_model.bin.index.json" if present[0].suffix == ".bin" else "model.safetensors.index.json"
    )
    shard_of_tensor = read_json_object(index).get("weight_map")
    if not isinstance(shard_of_tensor, dict):
        raise Unusable(f"{index.name} has no weight_map. Download it again.")
    return [folder / name for name in sorted(set(map(str, shard_of_tensor.values())))]


def _check_weights(files: list[Path]) -> tuple[str | None, list[str]]:
    """Gives the type that most of the weights have, and their names, where the files say."""
    bytes_by_dtype: Counter[str] = Counter()
    names: list[str] = []
    for file in files:
        opening = read_opening(file)
        if file.suffix == ".safetensors":
            its_bytes, its_names = _check_safetensors(file, int.from_bytes(opening[:8], "little"))
            bytes_by_dtype += its_bytes
            names += its_names
        elif opening.startswith(b"PK"):
            names += _check_zip(file)
    return DTYPE_NAMES.get(bytes_by_dtype.most_common(1)[0][0]) if bytes_by_dtype else None, names


def _check_safetensors(path: Path, header_size: int) -> tuple[Counter[str], list[str]]:
    damaged = Unusable(f"{path.name} has a damaged header. Download it again.")
    if header_size > LONGEST_JSON:
        raise damaged
    require_size(path, 8 + header_size)
    with path.open("rb") as file:
        file.seek(8)
        tensors = _parse_object(file.read(header_size), f"The header of {path.name}")
    tensors.pop("__metadata__", None)
    bytes_by_dtype: Counter[str] = Counter()
    try:
        for tensor in tensors.values():
            start, end = tensor["data_offsets"]
            bytes_by_dtype[tensor["dtype"]] += end - start
    except (KeyError, TypeError, ValueError):
        raise damaged from None
    require_size(path, 8 + header_size + bytes_by_dtype.total())
    return bytes_by_dtype, list(tensors)


def _check_zip(path: Path) -> list[str]:
    """Gives the names of its weights, which stand in its pickle as plain text. Nothing is unpickled."""
    import zipfile
    import zlib

    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise Unusable(f"{path.name} is cut off. Download it again.") from None
    # The load says what is wrong with a pickle that cannot be read.
    with archive, contextlib.suppress(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        for member in (name for name in archive.namelist() if name.endswith("/data.pkl")):
            with archive.open(member) as pickled:
                words = re.findall(r"[\w.]+", pickled.read(_LONGEST_PICKLE).decode("ascii", "replace"))
            return [word for word in words if ".weight" in word]
    return []
