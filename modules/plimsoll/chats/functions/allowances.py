"""The functions that may run without asking. They are kept in a JSON file."""

import json
import threading
from pathlib import Path

from plimsoll.chats.functions.offer import Offered
from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically

_Entries = dict[str, dict[str, str]]  # by `Offered.key`: its "extension" and "name"


class Allowances:
    def __init__(self, path: Path) -> None:
        self.revision = 0
        self._path = path
        self._lock = threading.Lock()

    def read(self) -> _Entries:
        try:
            stored = json.loads(self._path.read_bytes())
            return {
                key: {part: str(stored[key][part]) for part in ("extension", "name")} for key in {**stored}
            }
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise PlimsollError(
                f"{self._path} cannot be read ({type(error).__name__}: {error}), so every call asks for "
                "approval. Mend or delete it."
            ) from None

    def has(self, key: str) -> bool:
        try:
            return key in self.read()
        except PlimsollError:
            return False

    def allow(self, offered: Offered) -> None:
        entry = {"extension": offered.extension.name, "name": offered.tool.name}
        with self._lock:
            self._write(self.read() | {offered.key: entry})

    def revoke(self, key: str) -> None:
        with self._lock:
            self._write({other: entry for other, entry in self.read().items() if other != key})

    def _write(self, entries: _Entries) -> None:
        write_atomically(self._path, json.dumps(entries, indent=2) + "\n")
        self.revision += 1
