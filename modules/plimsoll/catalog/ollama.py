"""Ollama's store: a manifest for each name and tag, which points to files named by their hash."""

import contextlib
import os
import re
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Final

from plimsoll.catalog.entry import Entry
from plimsoll.catalog.inspecting.inspection import Unusable, describe_fault
from plimsoll.catalog.inspecting.model_folder import read_json_object
from plimsoll.catalog.paths import files_below, is_folder, path_from

SOURCE = "Ollama"
SERVICE_STORES = (
    Path("/usr/share/ollama/.ollama/models"),
    Path("/var/lib/ollama/.ollama/models"),
    Path("/var/lib/ollama/models"),
    Path("/var/lib/ollama"),
    Path("/var/snap/ollama/common/models"),
)
_MAC_APP_SETTINGS = "Library/Application Support/Ollama/db.sqlite"
_MANIFEST_FOLDERS = ("manifests", "manifests-v2")  # where a name is in both, the later one counts
_DEFAULT_PLACE = re.compile(r"^(registry\.ollama\.ai|ollama\.com)/(library/)?")
_RUNNER_RANKS: Final[Mapping[object, int]] = {"llamacpp": 0, "ggml": 1, "mlx": 2}
_GET_A_GGUF = "llama.cpp cannot read it. Download a GGUF of the same model from Hugging Face."

_Manifest = Mapping[str, Any]


def stores() -> list[Path]:
    chosen = [path_from(path) for path in (os.environ.get("OLLAMA_MODELS"), _chosen_in_the_app()) if path]
    candidates = [*chosen, Path.home() / ".ollama/models", *SERVICE_STORES]
    return [store for store in candidates if any(is_folder(store / name) for name in _MANIFEST_FOLDERS)]


def is_store(names: Collection[str]) -> bool:
    return "blobs" in names and any(name in names for name in _MANIFEST_FOLDERS)


def entries(store: Path) -> Iterator[Entry]:
    for name, manifest in _manifests(store).items():
        try:
            if weights := (files := _files(store, manifest)).get("model"):
                yield Entry(name, weights, SOURCE, projector=files.get("projector"))
        except (Unusable, OSError) as error:
            yield Entry(name, manifest, SOURCE, describe_fault(error, manifest))


def _chosen_in_the_app() -> str | None:
    """The model location in the settings of Ollama's app for macOS."""
    address = f"{(Path.home() / _MAC_APP_SETTINGS).absolute().as_uri()}?mode=ro"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=0.2)) as database:
            return next(
                (str(path) for (path,) in database.execute("SELECT models FROM settings") if path), None
            )
    except sqlite3.Error:
        return None


def _manifests(store: Path) -> dict[str, Path]:
    found = {}
    for folder in (store / name for name in _MANIFEST_FOLDERS):
        for manifest in files_below(folder):
            *place, tag = manifest.relative_to(folder).parts
            if len(place) == 3:  # registry, namespace, model
                found[f"{_DEFAULT_PLACE.sub('', '/'.join(place)).replace('%3A', ':')}:{tag}"] = manifest
    return found


def _files(store: Path, manifest: Path) -> dict[str, Path]:
    """By their kind. There are none for a model that runs in Ollama's cloud."""
    try:
        layers = _best_variant(store, read_json_object(manifest)).get("layers") or []
        kinds = [layer["mediaType"].rpartition(".")[2] for layer in layers]
        files = {
            kind: _blob(store, layers[kinds.index(kind)]) for kind in ("model", "projector") if kind in kinds
        }
    except (Unusable, AttributeError, LookupError, TypeError, ValueError):
        raise Unusable(
            f"Ollama's record of this model is damaged ({manifest}). Pull it again with Ollama."
        ) from None
    if kinds.count("model") > 1:
        raise Unusable(f"Ollama keeps this model in parts that have lost their names, so {_GET_A_GGUF}")
    if "tensor" in kinds and "model" not in kinds:
        raise Unusable(f"Ollama keeps this model in a form of its own, and {_GET_A_GGUF}")
    return files


def _best_variant(store: Path, manifest: _Manifest) -> _Manifest:
    """A tag may list a manifest for each of Ollama's runners, of which it has pulled only some."""
    if not (variants := manifest.get("manifests")):
        return manifest
    pulled = [
        each for each in variants if all(_blob(store, part).exists() for part in each.get("layers") or [each])
    ]
    best: _Manifest = min(pulled, key=lambda each: _RUNNER_RANKS.get(each.get("runner"), 1))
    return best if best.get("layers") else read_json_object(_blob(store, best))


def _blob(store: Path, reference: _Manifest) -> Path:
    if not re.fullmatch(r"sha256[:-][0-9a-f]+", reference["digest"]):
        raise ValueError("not a digest")
    return store / "blobs" / str(reference["digest"]).replace(":", "-")
