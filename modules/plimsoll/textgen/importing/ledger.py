"""What has been imported, so that it does not come again once the user has changed or deleted it."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from plimsoll.core.errors import PlimsollError

LEDGER_FILE = "imported.jsonl"


class Ledger:
    """Its keys are digests, so it holds nothing of a chat that has been deleted."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries: dict[str, str] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with contextlib.suppress(ValueError, TypeError):  # a line that a crash cut short
                key, value = json.loads(line)
                self._entries[key] = value

    def get(self, key: str) -> str | None:
        return self._entries.get(key)

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def add(self, *keys: str, value: str = "") -> None:
        self._entries |= dict.fromkeys(keys, value)
        with self._path.open("a", encoding="utf-8") as file:
            file.writelines(f"\n{json.dumps([key, value])}" for key in keys)


@contextlib.contextmanager
def open_ledger(data_folder: Path, patience: float = -1) -> Iterator[Ledger]:
    """One import at a time, in whichever process. Raises TimeoutError after `patience` seconds."""
    try:
        data_folder.mkdir(parents=True, exist_ok=True)
        with FileLock(data_folder / f".{LEDGER_FILE}.lock", timeout=patience):
            yield Ledger(data_folder / LEDGER_FILE)
    except TimeoutError:
        raise
    except OSError as error:
        raise PlimsollError(
            f"Could not use {error.filename or data_folder}: {error.strerror}. "
            "Check the folder's permissions and the disk's room, and import again."
        ) from None


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
