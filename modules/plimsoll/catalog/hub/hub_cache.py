"""The Hugging Face cache, read without huggingface_hub, which is slow to import."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from plimsoll.catalog.entry import Entry
from plimsoll.catalog.hub.files import gguf_sets
from plimsoll.catalog.inspecting.model_folder import is_model_folder
from plimsoll.catalog.paths import files_below, path_from, subfolders, visible_children

SOURCE = "Hugging Face cache"


def hub_home() -> str:
    get = os.environ.get
    return get("HF_HOME") or f"{get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"


def cache_root() -> Path:
    get = os.environ.get
    root = get("HF_HUB_CACHE") or get("HUGGINGFACE_HUB_CACHE") or f"{hub_home()}/hub"
    return path_from(os.path.expandvars(root))


def repository_folder(root: Path, repository: str) -> Path:
    return root / f"models--{repository.replace('/', '--')}"


def lock_path(blob: Path) -> Path:
    """The one that huggingface_hub takes for the same file."""
    folder = blob.parent.parent
    return folder.parent / ".locks" / folder.name / f"{blob.name}.lock"


def holds(repository: str, sizes: Mapping[str, int]) -> bool:
    """Whether one snapshot has all of these files, whole."""

    def has(path: Path, size: int) -> bool:
        try:
            return path.stat().st_size == size
        except (OSError, ValueError):
            return False

    snapshots = _snapshots(repository_folder(cache_root(), repository))
    return any(all(has(snapshot / name, size) for name, size in sizes.items()) for snapshot in snapshots)


def is_repository(folder: Path, names: Collection[str]) -> bool:
    return folder.name.startswith("models--") and "snapshots" in names


def entries(folder: Path) -> Iterator[Entry]:
    """Quants fetched at different times lie in different snapshots; of each, the most current is given."""
    repository = folder.name.removeprefix("models--").replace("--", "/")
    snapshots = _snapshots(folder)
    files = {
        snapshot: [file.relative_to(snapshot).as_posix() for file in files_below(snapshot)]
        for snapshot in snapshots
    }
    if snapshot := next(
        (s for s in snapshots if is_model_folder([f for f in files[s] if "/" not in f])), None
    ):
        yield Entry(repository, snapshot, SOURCE)
    paths = {file: snapshot / file for snapshot in reversed(snapshots) for file in files[snapshot]}
    for key, shards in gguf_sets(paths).items():
        yield Entry(f"{repository}:{key}", paths[shards[0]], SOURCE)


def _snapshots(folder: Path) -> list[Path]:
    """That of the main branch, then the others from the newest."""
    try:
        main = (folder / "refs/main").read_text(errors="replace").strip()
    except OSError:
        main = None
    snapshots = subfolders(visible_children(folder / "snapshots"))
    try:
        return sorted(snapshots, key=lambda snapshot: (snapshot.name != main, -snapshot.stat().st_mtime))
    except OSError:  # being deleted
        return []
