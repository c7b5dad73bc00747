"""Counts and deletes the files that are in the ledger."""

import contextlib
import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from plimsoll.catalog.disk import free_bytes
from plimsoll.catalog.hub import hub_cache
from plimsoll.catalog.inspecting.model_folder import weight_files
from plimsoll.catalog.ledger import Ledger, place_of
from plimsoll.catalog.paths import files_below, is_folder, subfolders, visible_children
from plimsoll.catalog.projectors import is_projector, projector_beside
from plimsoll.catalog.shards import shard_names
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts


@dataclass(frozen=True)
class DiskUse:
    downloaded_bytes: int
    converted_bytes: int
    unfinished_bytes: int
    free_bytes: int  # on the disk that downloads go to


class Storage:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def disk_use(self) -> DiskUse:
        sizes: Counter[str] = Counter()
        for path, origin in self._ledger.ours().items():
            with contextlib.suppress(OSError):  # finished or deleted this moment
                sizes[origin] += 0 if path.is_symlink() else path.stat().st_size
        free = free_bytes(hub_cache.cache_root())
        return DiskUse(sizes["downloaded"], sizes["converted"], sizes["unfinished"], free)

    def can_delete(self, facts: ModelFacts) -> bool:
        """Whether any of its weights are ours, with no other program's link to them in the cache."""
        ours = self._ledger.ours()
        weights = [path for path in _weights(facts) if path in ours and _target(path) in ours]
        if not weights:
            return False
        repository = _repository(weights[0])
        foreign = [link for link in _links(repository) if link not in ours] if repository else []
        return bool(set(map(_target, weights)) - set(map(_target, foreign)))

    def delete(self, facts: ModelFacts) -> int:
        """Gives the bytes freed. Earlier versions that we downloaded go too."""
        if not self.can_delete(facts):
            raise PlimsollError(
                f"{facts.name} was not downloaded or converted by Plimsoll alone, or has changed since. "
                f"Delete it with the program that put it there, or by hand: {facts.path}"
            )
        place = place_of(facts.path)
        repository = _repository(place)
        with _explained(), self._ledger.deleting() as ours:
            if repository and "downloaded" in map(ours.get, _weights(facts)):
                return _delete_from_cache(repository, _versions(facts, repository), ours)
            files = _own_files(facts) if facts.format == "gguf" else files_below(place)
            freed = sum(_remove(path) for path in files if path in ours)
            _remove_empty_folders(place)
            return freed

    def delete_unfinished(self) -> int:
        """Gives the bytes freed. A download that is under way is left alone."""
        freed = 0
        with _explained(), self._ledger.deleting() as ours:
            for partial in [path for path, origin in ours.items() if origin == "unfinished"]:
                repository = partial.parent.parent
                with contextlib.suppress(TimeoutError), _lock(partial.with_suffix("")):
                    freed += _remove(partial)
                    others = any(repository.glob("blobs/*.incomplete"))
                    if not others and not any(hub_cache.entries(repository)):  # a tokenizer at most is left
                        freed += _delete_from_cache(repository, _links(repository), ours)
        return freed


def real_weights(facts: ModelFacts) -> set[Path]:
    """The same for a model and for any link to it."""
    return set(map(_target, _weights(facts)))


def _weights(facts: ModelFacts) -> list[Path]:
    place = place_of(facts.path)
    if is_folder(place):
        return [place / name for name in weight_files([child.name for child in visible_children(place)])]
    return [place.with_name(name) for name in shard_names(place.name)]


def _own_files(facts: ModelFacts) -> list[Path]:
    """Of a GGUF model. Its projector goes with the last quant that uses it."""
    weights = _weights(facts)
    if not facts.projector:
        return weights
    others = (
        file
        for file in files_below(facts.projector.parent)
        if file.suffix.lower() == ".gguf" and not is_projector(file.name) and place_of(file) not in weights
    )
    is_shared = any(projector_beside(file) == facts.projector for file in others)
    return weights if is_shared else [*weights, place_of(facts.projector)]


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _repository(path: Path) -> Path | None:
    """Its folder in a Hugging Face cache, if it lies in one."""
    snapshots = (p for p in path.parents if p.name == "snapshots" and p.parent.name.startswith("models--"))
    return next((folder.parent for folder in snapshots), None)


def _links(repository: Path) -> list[Path]:
    walk = os.walk(repository / "snapshots")
    return [Path(parent, name) for parent, _, names in walk for name in names]


def _versions(facts: ModelFacts, repository: Path) -> list[Path]:
    """The model's files in every snapshot."""
    snapshots = subfolders(visible_children(repository / "snapshots"))
    if facts.format == "gguf":
        names = [Path(*path.relative_to(repository).parts[2:]) for path in _own_files(facts)]
        return [snapshot / name for snapshot in snapshots for name in names]
    files = [Path(child) for snapshot in snapshots for child in visible_children(snapshot)]
    return [file for file in files if file.suffix.lower() != ".gguf"]


def _delete_from_cache(repository: Path, links: Iterable[Path], ours: Collection[Path]) -> int:
    links = [link for link in links if link in ours]
    blobs = {_target(link) for link in links if link.is_symlink()}.intersection(ours)
    freed = sum(map(_remove, links))
    for blob in blobs:
        # A download that holds the lock is about to link to it.
        with contextlib.suppress(TimeoutError), _lock(blob):
            if blob not in map(_target, _links(repository)):
                freed += _remove(blob)
    # huggingface_hub takes a branch without its snapshot for a damaged cache.
    for snapshot in subfolders(visible_children(repository / "snapshots")):
        if any(link.is_relative_to(snapshot) for link in links):
            _remove_empty_folders(snapshot)
            for ref in [] if snapshot.exists() else files_below(repository / "refs"):
                if ref.read_text(errors="replace").strip() == snapshot.name:
                    ref.unlink(missing_ok=True)
    if not any(names for _, _, names in os.walk(repository)):
        _remove_empty_folders(repository)
    return freed


def _lock(blob: Path) -> contextlib.AbstractContextManager[object]:
    """Raises TimeoutError when it is entered while someone else holds it."""
    import filelock  # slow to import

    return filelock.FileLock(hub_cache.lock_path(blob), blocking=False)


def _remove(path: Path) -> int:
    try:
        status = path.lstat()
        path.unlink()
    except FileNotFoundError:
        return 0
    return status.st_size if stat.S_ISREG(status.st_mode) and status.st_nlink == 1 else 0


def _remove_empty_folders(top: Path) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        with contextlib.suppress(OSError):  # it holds something
            Path(folder).rmdir()


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PlimsollError(
            f"Could not delete {error.filename}: {error.strerror}. Check its folder's permissions."
        ) from None
