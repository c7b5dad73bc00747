"""Where adapters lie, and what they are called."""

# ruff: noqa: PTH110, PTH113

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from plimsoll.catalog.hub import hub_cache
from plimsoll.catalog.hub.files import NotOffered, choose_set, gguf_sets
from plimsoll.catalog.hub.hub_id import HubId, parse_hub_id
from plimsoll.catalog.paths import files_below, is_folder, path_from, printable, subfolders, visible_children

CONFIG = "adapter_config.json"
WEIGHTS = ("adapter_model.safetensors", "adapters.safetensors", "adapter_model.bin")  # by preference
_DEPTH = 3  # enough for owner/name/checkpoint-500


def list_adapters(folders: Sequence[Path]) -> dict[str, Path]:
    """By name. An earlier folder's hides a later one's of the same name."""
    found = dict(_in_hub_cache())
    for folder in reversed(folders):
        found |= adapters_in(folder)
    return dict(sorted(found.items(), key=lambda item: item[0].casefold()))


def adapters_in(folder: Path) -> dict[str, Path]:
    return {printable(path.relative_to(folder).as_posix()): path for path in _below(folder, _DEPTH)}


def locate(name: str, folders: Sequence[Path]) -> Path | None:
    """By a name in one of `folders`, a path, or the hub id of one that has been downloaded."""
    for path in (*(folder / name for folder in folders), path_from(name)):
        if os.path.exists(path):
            return path.parent if path.name in (CONFIG, *WEIGHTS) else path
    hub_id = hub_id_in(name)
    return _downloaded(hub_id) if hub_id else None


def hub_id_in(name: str) -> HubId | None:
    """A mistyped path such as loras/x.gguf has the shape of one, and is no business of the hub's."""
    hub_id = parse_hub_id(name)
    is_path = hub_id and (hub_id.repository.endswith(".gguf") or hub_id.repository.startswith("loras/"))
    return None if is_path else hub_id


def files_of_adapter(hub_id: HubId, files: Collection[str]) -> list[str]:
    """Of a repository's files. Its `choice` is a folder, a quant or a GGUF file."""
    folder = f"{hub_id.choice}/" if hub_id.choice else ""
    weights = [folder + name for name in WEIGHTS if folder + name in files]
    if weights and folder + CONFIG in files:
        return [folder + CONFIG, weights[0]]
    sets = gguf_sets(files)
    # Or a whole model's GGUF file would be fetched, only to be refused.
    is_called_so = any(word in " ".join([str(hub_id), *files]).lower() for word in ("lora", "adapter"))
    if is_called_so and (key := choose_set(sets, hub_id.choice)):
        return sets[key]
    inside = sorted(file.removesuffix(f"/{CONFIG}") for file in files if file.endswith(f"/{CONFIG}"))
    way_out = f"Name one of its folders, as in {hub_id.repository}:{inside[0]}." if inside else ""
    raise NotOffered(
        f"{hub_id} is not an adapter: it has no {CONFIG} with weights, and no LoRA in GGUF. "
        f"{way_out or 'If it is a whole model, load it as the model.'}"
    )


def _below(folder: Path, depth: int) -> Iterator[Path]:
    for path in map(Path, visible_children(folder) if depth else ()):
        if not is_folder(path):
            if path.suffix.lower() == ".gguf":
                yield path
            continue
        if os.path.isfile(path / CONFIG):
            yield path
        yield from _below(path, depth - 1)


def _in_hub_cache() -> Iterator[tuple[str, Path]]:
    for child in visible_children(hub_cache.cache_root()):
        if child.name.startswith("models--"):
            repository = child.name.removeprefix("models--").replace("--", "/")
            if (path := _downloaded(HubId(repository))) and is_folder(path):
                yield repository, path


def _downloaded(hub_id: HubId) -> Path | None:
    folder = hub_cache.repository_folder(hub_cache.cache_root(), hub_id.repository)
    for snapshot in _snapshots(folder, hub_id.revision):
        files = [file.relative_to(snapshot).as_posix() for file in files_below(snapshot)]
        try:
            first = snapshot / files_of_adapter(hub_id, files)[0]
        except NotOffered:
            continue
        return first.parent if first.name == CONFIG else first
    return None


def _snapshots(folder: Path, revision: str) -> list[Path]:
    """Of a branch, a tag or a commit. The main branch may have moved on since the adapter was fetched."""
    commit = revision
    with contextlib.suppress(OSError, ValueError):
        commit = (folder / "refs" / revision).read_text().strip()
    snapshots = sorted(subfolders(visible_children(folder / "snapshots")), key=lambda it: it.name != commit)
    return [snapshot for snapshot in snapshots if revision == "main" or snapshot.name == commit]
