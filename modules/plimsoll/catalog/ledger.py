"""The record of the files that Plimsoll itself has written, which are the only ones that it deletes."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically

_log = logging.getLogger(__name__)

Origin = Literal["downloaded", "converted", "unfinished"]


class _Line(NamedTuple):
    origin: Origin
    size: int
    modified_ns: int


def place_of(path: Path) -> Path:
    """One spelling for each entry of a folder. A link stays itself, and does not become what it leads to."""
    return Path(os.path.realpath(path.parent), path.name)


class Ledger:
    """Safe from any thread or process."""

    def __init__(self, data_folder: Path) -> None:
        self._path = data_folder / "model-files.json"

    def add(self, origin: Origin, *paths: Path) -> None:
        """A failure must not cost the user a download; the files then merely count as someone else's."""
        try:
            with self._changing() as lines:
                for path in paths:
                    status = path.lstat()
                    lines[place_of(path)] = _Line(origin, status.st_size, status.st_mtime_ns)
        except (OSError, PlimsollError) as error:
            _log.warning(
                "%s was not updated, so these files can only be deleted by hand. %s", self._path, error
            )

    @contextlib.contextmanager
    def deleting(self) -> Iterator[dict[Path, Origin]]:
        """Gives `ours`, and afterwards forgets those that have gone."""
        ours = self.ours()
        try:
            yield ours
        finally:
            if gone := [path for path in ours if not os.path.lexists(path)]:
                # A full disk is a reason to delete, and a line without its file does no harm.
                with contextlib.suppress(OSError, PlimsollError), self._changing() as lines:
                    for path in gone:
                        lines.pop(path, None)

    def ours(self) -> dict[Path, Origin]:
        """Without those that have gone, or that someone has changed or replaced since."""
        return {path: line.origin for path, line in self._read().items() if _is_as_written(path, line)}

    @contextlib.contextmanager
    def _changing(self) -> Iterator[dict[Path, _Line]]:
        import filelock  # slow to import

        self._path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self._path.with_suffix(".lock")):
            # Where the whole folder is missing, its disk may only be unplugged.
            lines = {
                path: line
                for path, line in self._read().items()
                if os.path.lexists(path) or not os.path.lexists(path.parent)
            }
            yield lines
            write_atomically(self._path, json.dumps({str(path): line for path, line in lines.items()}))

    def _read(self) -> dict[Path, _Line]:
        try:
            return {Path(path): _Line(*line) for path, line in json.loads(self._path.read_bytes()).items()}
        except (OSError, ValueError, TypeError, AttributeError):
            return {}


def _is_as_written(path: Path, line: _Line) -> bool:
    try:
        status = path.lstat()
    except (OSError, ValueError):
        return False
    return line.origin == "unfinished" or (status.st_size, status.st_mtime_ns) == (
        line.size,
        line.modified_ns,
    )
