"""Inspects a model's files once, and again only when they change."""

from collections.abc import Hashable
from pathlib import Path

from plimsoll.catalog.inspecting.inspection import Inspection
from plimsoll.catalog.inspecting.model_file import inspect_file
from plimsoll.catalog.inspecting.model_folder import inspect_folder
from plimsoll.catalog.paths import is_folder
from plimsoll.catalog.shards import is_piece, shard_names


class Inspector:
    """Needs no lock: at worst, two threads read the same header."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[Hashable, Inspection]] = {}

    def inspect(self, path: Path) -> Inspection:
        whole_folder = is_folder(path)
        # Taken first, so that a file that changes while it is read is read again next time.
        state = tuple(map(_state, _files_of(path, whole_folder)))
        known = self._known.get(path)
        if not known or known[0] != state:
            known = self._known[path] = state, (inspect_folder if whole_folder else inspect_file)(path)
        return known[1]


def _files_of(path: Path, whole_folder: bool) -> list[Path]:
    if not (whole_folder or is_piece(path.name)):
        return [path.with_name(name) for name in shard_names(path.name)]
    try:
        return sorted((path if whole_folder else path.parent).iterdir())
    except OSError:
        return []


def _state(path: Path) -> Hashable:
    try:
        status = path.stat()
    except OSError:
        return None
    # The change time also moves when permissions do, and when a copy keeps its source's date.
    return path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns
