"""Where models are looked for, and the walk that finds them."""

import contextlib
import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from plimsoll.catalog import ollama
from plimsoll.catalog.entry import Entry
from plimsoll.catalog.hub import hub_cache
from plimsoll.catalog.inspecting.inspection import Unusable
from plimsoll.catalog.inspecting.model_folder import is_model_folder, read_json_object
from plimsoll.catalog.paths import is_folder, printable, subfolders, visible_children
from plimsoll.catalog.shards import group_files, is_piece, shard_names
from plimsoll.core.folders import Folders

MOST_FOLDERS = 5000  # under one root, nearest first; it bounds the walk when a link leads to a whole disk
_NEVER_MODELS = frozenset({"__pycache__", "blobs", "node_modules", "site-packages"})


class Root(NamedTuple):
    path: Path
    source: str


def roots(folders: Folders, added: Sequence[Path]) -> list[Root]:
    """Where two models have one name, that of the earlier root keeps it."""
    return [
        Root(folders.models, "Models folder"),
        *([Root(folders.checkout / "models", "Checkout")] if folders.checkout else []),
        *(Root(path, str(path)) for path in added),
        Root(hub_cache.cache_root(), hub_cache.SOURCE),
        *(Root(path, "LM Studio") for path in _lm_studio_folders()),
        *(Root(path, ollama.SOURCE) for path in ollama.stores()),
    ]


def discover(places: Sequence[Root], endings: tuple[str, ...] = ()) -> list[Entry]:
    """Each with a name of its own. `endings` are those of further files that may be models."""
    visited: set[tuple[int, int]] = set()
    found: dict[str, Entry] = {}
    for root in places:
        for entry in _walk(root, visited, endings):
            names = [printable(entry.name + note) for note in ("", f" ({entry.source})", f" ({entry.path})")]
            name = next((name for name in names if name not in found), names[-1])
            found[name] = replace(entry, name=name)
    return list(found.values())


def is_too_large(folder: Path) -> bool:
    return sum(1 for _ in _folders_below(folder, set())) > MOST_FOLDERS


def _walk(root: Root, visited: set[tuple[int, int]], endings: tuple[str, ...]) -> Iterator[Entry]:
    for folder, children in _folders_below(root.path, visited):
        names = [child.name for child in children]
        if hub_cache.is_repository(folder, names):
            yield from hub_cache.entries(folder)
        elif ollama.is_store(names):
            yield from ollama.entries(folder)
        else:
            relative = folder.relative_to(root.path)
            if is_model_folder(names):
                yield Entry(relative.as_posix() if relative.parts else folder.name, folder, root.source)
            files = [
                child.name for child in children if may_be_model(child.name, endings) and not is_folder(child)
            ]
            for name, group in group_files(files).items():
                yield Entry((relative / name).as_posix(), folder / shard_names(group[0])[0], root.source)


def _folders_below(top: Path, visited: set[tuple[int, int]]) -> Iterator[tuple[Path, list[os.DirEntry[str]]]]:
    """Follows links, and enters no folder twice."""
    waiting = deque([top])
    count = 0
    while waiting and count <= MOST_FOLDERS:
        folder = waiting.popleft()
        try:
            status = folder.stat()
        except (OSError, ValueError):
            continue
        if (status.st_dev, status.st_ino) in visited:
            continue
        visited.add((status.st_dev, status.st_ino))
        count += 1
        children = visible_children(folder)
        yield folder, children
        names = [child.name for child in children]
        if not (hub_cache.is_repository(folder, names) or ollama.is_store(names)):
            # Real folders first, so that a link beside one does not rename its models.
            for child in subfolders(children):
                if child.name not in _NEVER_MODELS and not child.name.startswith(("datasets--", "spaces--")):
                    waiting.append(child)


def may_be_model(name: str, endings: tuple[str, ...] = ()) -> bool:
    return name.lower().endswith((".gguf", ".ggml", ".bin", *endings)) or is_piece(name)


def _lm_studio_folders() -> list[Path]:
    homes = [Path.home() / ".lmstudio", Path.home() / ".cache/lm-studio"]
    with contextlib.suppress(OSError, ValueError):
        if pointer := (Path.home() / ".lmstudio-home-pointer").read_text().strip():
            homes.insert(0, Path(pointer))
    chosen = []
    for home in homes:
        with contextlib.suppress(OSError, ValueError, Unusable):
            folder = read_json_object(home / "settings.json").get("downloadsFolder")
            if isinstance(folder, str) and Path(folder).is_absolute():
                chosen.append(Path(folder))
    return chosen + [home / "models" for home in homes]
