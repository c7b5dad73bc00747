"""The facts of a model that is a GGUF file, a split set of them, or an old GGML file."""

import shlex
import struct
from dataclasses import replace
from pathlib import Path

from plimsoll.catalog.inspecting.gguf_header import BadHeader, GgufHeader, read_header
from plimsoll.catalog.inspecting.inspection import (
    Inspection,
    Unusable,
    faulty,
    not_a_language_model,
    positive,
    read_opening,
    require_present,
    require_size,
)
from plimsoll.catalog.inspecting.recommended import from_gguf
from plimsoll.catalog.quants import TENSOR_BLOCKS, file_type_name, quant_in_name
from plimsoll.catalog.shards import is_piece, shard_names, whole_name
from plimsoll.core.installation import Installation
from plimsoll.core.model import ModelFacts

_RANKING = 4  # llama.cpp's pooling type for rerankers
_IS_A_PROJECTOR = (
    "This is an image or sound projector, not a model that writes text. "
    "Choose the model that it belongs to, which finds it when the two share a folder."
)
_UNVERSIONED_GGML = b"lmgg"
_GGML_MAGICS = (_UNVERSIONED_GGML, b"fmgg", b"tjgg")
_WHISPER_VOCABULARIES = range(51864, 51867)
_SPEECH_ARCHITECTURES = frozenset(
    {"kokoro", "moshi", "pockettts", "qwen3tts", "tiny-voca", "wavtokenizer-dec", "whisper", "zonos3"}
)
_OLLAMA_ARCHITECTURES = frozenset({"deepseekocr", "glm4moelite", "glmocr", "gptoss", "mllama", "qwen25vl"})


def inspect_file(path: Path) -> Inspection:
    shards = [path.with_name(name) for name in shard_names(path.name)]
    facts = ModelFacts(whole_name(path.name), shards[0], "gguf", quant=quant_in_name(path.name))
    try:
        if is_piece(path.name):
            return _inspect_pieces(facts)
        facts = replace(facts, size_bytes=sum(shard.stat().st_size for shard in shards if shard.exists()))
        require_present(shards)
        opening = read_opening(shards[0])
        if opening.startswith(_GGML_MAGICS):
            return _inspect_ggml(facts, opening)
        if path.suffix.lower() == ".bin" and not opening.startswith(b"GGUF"):
            return not_a_language_model(facts, "a file of an unknown kind")
        headers = [_read_shard(shard) for shard in shards]
        facts = _with_metadata(facts, headers[0])
        if facts.architecture == "clip":
            return Inspection(replace(facts, problem=_IS_A_PROJECTOR), listed=False)
        if what := _other_kind(headers):
            return not_a_language_model(facts, what)
        _check_loadable(shards, headers)
    except (Unusable, OSError) as error:
        is_listed = path.suffix.lower() != ".bin" or facts.architecture is not None
        return replace(faulty(facts, error), listed=is_listed)
    return Inspection(facts)


def _read_shard(path: Path) -> GgufHeader:
    read_opening(path)
    try:
        return read_header(path)
    except BadHeader as error:
        raise Unusable(f"{path.name} {error}. Download it again, or choose another model.") from None


def _with_metadata(facts: ModelFacts, header: GgufHeader) -> ModelFacts:
    metadata = header.metadata
    architecture = str(metadata.get("general.architecture", "")) or None
    return replace(
        facts,
        architecture=architecture,
        quant=file_type_name(metadata.get("general.file_type")) or facts.quant,
        trained_context=positive(metadata.get(f"{architecture}.context_length")),
        n_layers=positive(metadata.get(f"{architecture}.block_count")),
        encoder_decoder=architecture == "t5",
        kind="embedding" if positive(metadata.get(f"{architecture}.pooling_type")) else "language",
        recommended_sampling=from_gguf(metadata),
    )


def _other_kind(headers: list[GgufHeader]) -> str | None:
    metadata = headers[0].metadata
    architecture, kind = str(metadata.get("general.architecture", "")), metadata.get("general.type")
    if kind in ("mmproj", "projector"):
        return "an image or sound projector"
    if kind == "adapter" or architecture == "controlvector":
        return "an adapter"
    if kind == "imatrix":
        return "an importance matrix"
    if not any(header.tensors for header in headers) and "split.count" not in metadata:
        return "a vocabulary without weights"
    if architecture in _SPEECH_ARCHITECTURES:
        return "a speech model"
    pooling = metadata.get(f"{architecture}.pooling_type")
    if pooling == _RANKING or any(tensor.name.startswith("cls.") for tensor in headers[0].tensors):
        return "a model that ranks or classifies"
    if architecture.endswith(("bert", "encoder")) and not positive(pooling):
        return "an encoder that does not say how to pool its vectors"
    if not any(key.startswith(("tokenizer.", "split.", f"{architecture}.block_count")) for key in metadata):
        return "a set of weights without a vocabulary"
    return None


def _check_loadable(shards: list[Path], headers: list[GgufHeader]) -> None:
    name, metadata = shards[0].name, headers[0].metadata
    if (count := positive(metadata.get("split.count")) or 1) > len(shards):
        raise Unusable(
            f"{name} is one of {count} parts, which llama.cpp finds by name. "
            f"Give them back their names, which end like -00001-of-{count:05}.gguf."
        )
    for shard, header in zip(shards, headers, strict=True):
        require_size(shard, header.whole_size)
    tensors = [tensor for header in headers for tensor in header.tensors]
    if metadata.get("general.architecture") in _OLLAMA_ARCHITECTURES or any(
        tensor.name.startswith(("v.blk.", "a.blk.")) for tensor in tensors
    ):
        raise Unusable(
            "This model is packed for Ollama's own engine, and llama.cpp cannot read it. "
            "Download a GGUF of the same model from Hugging Face."
        )
    if unknown := {tensor.ggml_type for tensor in tensors} - TENSOR_BLOCKS.keys():
        raise Unusable(
            f"{name} has weights of type {min(unknown)}, which this llama.cpp does not read. "
            "Download another quant, such as Q4_K_M."
        )


def _inspect_pieces(facts: ModelFacts) -> Inspection:
    pieces = sorted(
        file
        for file in facts.path.parent.iterdir()
        if is_piece(file.name) and whole_name(file.name) == facts.name
    )
    command = f"cat {shlex.join(piece.name for piece in pieces)} > {shlex.quote(facts.name)}"
    problem = (
        f"This is one file cut into pieces. With all of them in {facts.path.parent}, run there: {command}"
    )
    return Inspection(
        replace(facts, size_bytes=sum(piece.stat().st_size for piece in pieces), problem=problem)
    )


def _inspect_ggml(facts: ModelFacts, opening: bytes) -> Inspection:
    start = 4 if opening.startswith(_UNVERSIONED_GGML) else 8
    n_words, _, _, _, n_layers, _, file_type = struct.unpack_from("<7I", opening.ljust(64, b"\0"), start)
    if n_words in _WHISPER_VOCABULARIES:
        return not_a_language_model(facts, "a speech model")
    cure = Installation.locate().command("convert", str(facts.path), "--to", "gguf")
    problem = f"{facts.name} is in the old GGML format, which llama.cpp no longer reads. Convert it: {cure}"
    quant = file_type_name(file_type)
    return Inspection(
        replace(facts, format="ggml", n_layers=positive(n_layers), quant=quant, problem=problem)
    )
