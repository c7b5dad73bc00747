"""Ollama's store: a manifest for each name and tag, which points to files named by their hash."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from plimsoll.catalog.entry import Entry
from plimsoll.catalog.inspection import Unusable, describe_fault
from plimsoll.catalog.model_folder import read_json_object
from plimsoll.catalog.paths import files_below, is_folder, path_from

SOURCE = "Ollama"
SERVICE_STORES = (
    Path("/usr/share/ollama/.ollama/models"),
    Path("/var/lib/ollama/.ollama/models"),
    Path("/var/lib/ollama/models"),
    Path("/var/lib/ollama"),
    Path("/var/snap/ollama/common/models"),
)


def stores() -> list[Path]:
    chosen = [path_from(path)] if (path := os.environ.get("OLLAMA_MODELS")) else []
    candidates = [*chosen, Path.home() / ".ollama/models", *SERVICE_STORES]
    return [store for store in candidates if is_folder(store / "manifests")]


def is_store(names: Collection[str]) -> bool:
    return "manifests" in names and "blobs" in names


def entries(store: Path) -> Iterator[Entry]:
    for manifest in files_below(store / "manifests"):
        *place, tag = manifest.relative_to(store / "manifests").parts
        if len(place) != 3:  # registry, namespace, model
            continue
        name = "/".join(place).removeprefix("registry.ollama.ai/").removeprefix("library/") + f":{tag}"
        try:
            if weights := (files := _files(store, manifest)).get("model"):
                yield Entry(name, weights, SOURCE, projector=files.get("projector"))
        except (Unusable, OSError) as error:
            yield Entry(name, manifest, SOURCE, describe_fault(error, manifest))


def _files(store: Path, manifest: Path) -> dict[str, Path]:
    """By their kind. There are none for a model that runs in Ollama's cloud."""
    damaged = Unusable(f"Ollama's record of this model is damaged ({manifest}). Pull it again with Ollama.")
    try:
        layers = read_json_object(manifest).get("layers") or []
        digests = {layer["mediaType"].rpartition(".")[2]: layer["digest"] for layer in layers}
    except (Unusable, AttributeError, KeyError, TypeError):
        raise damaged from None
    if "model" in digests:
        wanted = {kind: str(digests[kind]) for kind in ("model", "projector") if kind in digests}
        if not all(re.fullmatch(r"sha256[:-][0-9a-f]+", digest) for digest in wanted.values()):
            raise damaged
        return {kind: store / "blobs" / digest.replace(":", "-") for kind, digest in wanted.items()}
    if "tensor" in digests:
        raise Unusable(
            "Ollama keeps this model in a form of its own, and llama.cpp cannot read it. "
            "Download a GGUF of the same model from Hugging Face."
        )
    return {}
