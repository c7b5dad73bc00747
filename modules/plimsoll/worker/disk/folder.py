"""The folder of saved states, which the app and every worker share without a lock.

Each owner (a chat, a Notebook document, the API) has a folder in it. Only the app makes these, under a name
that is never used again. So once the app has removed one, no worker can write for that owner, however late.
"""

import contextlib
import hashlib
import re
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from plimsoll.core.units import GIB

API = "api"  # the one owner that has many conversations
ENTRY, UNFINISHED = ".state", ".part"
FREE_MARGIN = 2 * GIB
_REMOVED = ".removed"
# Nothing else is touched, as the whole may be a link to a folder that has other uses.
_OURS = re.compile(rf"({re.escape(_REMOVED)})?[0-9a-f]{{24}}-\w+")
_ABANDONED_SECONDS = 600


@dataclass(frozen=True)
class File:
    path: Path
    size: int
    used_at: float


class StateFolder:
    """Looking never fails. A change raises OSError."""

    def __init__(self, path: Path, free_margin: int = FREE_MARGIN) -> None:
        self.path = path
        self._free_margin = free_margin

    def limit(self) -> int:
        try:
            return int((self.path / "limit").read_text())
        except (OSError, ValueError):
            return 0

    def set_limit(self, limit: int) -> None:
        if limit != self.limit():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / "limit").write_text(str(limit))

    def find(self, name: str) -> str | None:
        """The owner's folder for that name, if it has one."""
        return next((folder.name for folder in self._folders_of(name)), None)

    def admit(self, name: str) -> str:
        """Lets workers write for it. Returns what they know it by."""
        return self.find(name) or Path(tempfile.mkdtemp(prefix=_prefix(name), dir=self.path)).name

    def remove(self, name: str) -> None:
        for folder in self._folders_of(name):
            _remove(folder)

    def clear(self) -> None:
        for folder in self._folders():
            _remove(folder)

    def files(self) -> list[File]:
        """The least recently used first."""
        found = []
        for path in (path for folder in self._folders() for path in _inside(folder)):
            with contextlib.suppress(OSError):
                status = path.stat()
                found.append(File(path, status.st_size, status.st_mtime))
        return sorted(found, key=lambda file: file.used_at)

    def used(self) -> int:
        return sum(file.size for file in self.files())

    def capacity(self) -> int:
        """The limit, or less where the disk is nearly full."""
        try:
            free = shutil.disk_usage(self.path).free
        except OSError:
            return 0
        return max(0, min(self.limit(), self.used() + free - self._free_margin))

    def trim(self, most: int) -> None:
        """To that many bytes. What a killed worker left unfinished goes in any case."""
        long_ago = time.time() - _ABANDONED_SECONDS
        kept = 0
        for file in reversed(self.files()):
            abandoned = file.path.suffix != ENTRY and file.used_at < long_ago
            kept += 0 if abandoned else file.size
            if abandoned or kept > most:
                file.path.unlink(missing_ok=True)

    def sweep(self) -> None:
        """For when no worker runs: removes empty folders, and what a crash left half done."""
        for folder in self._folders():
            if folder.name.startswith(_REMOVED) or all(each.suffix != ENTRY for each in _inside(folder)):
                _remove(folder)
            for path in _inside(folder):
                if path.suffix == UNFINISHED:
                    path.unlink(missing_ok=True)

    def _folders(self) -> list[Path]:
        return [path for path in _inside(self.path) if _OURS.fullmatch(path.name)]

    def _folders_of(self, name: str) -> list[Path]:
        prefix = _prefix(name)
        return [path for path in _inside(self.path) if path.name.startswith(prefix)]


def has_many_conversations(owner: str) -> bool:
    return owner.startswith(_prefix(API))


def _prefix(name: str) -> str:
    return f"{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:24]}-"


def _inside(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _remove(folder: Path) -> None:
    """It is renamed first, so that a worker cannot add to it while it is emptied."""
    with contextlib.suppress(FileNotFoundError):
        folder = folder.rename(folder.with_name(_REMOVED + folder.name.removeprefix(_REMOVED)))
        for path in _inside(folder):
            path.unlink(missing_ok=True)
        folder.rmdir()
