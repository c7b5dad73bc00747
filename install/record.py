"""plimsoll-setup.json: what is installed, for the next start, and how the loaders are doing, for the app."""

import json
import os
import threading
from pathlib import Path
from typing import Any, Literal

FILE_NAME = "plimsoll-setup.json"

State = Literal["installing", "ready", "failed", "unsupported"]


class Record:
    """A key is a digest of all that some work depends on: with the same key, it need not be done again."""

    def __init__(self, venv: Path) -> None:
        self._path = venv / FILE_NAME
        self._writing = threading.Lock()
        self._steps: dict[str, str] = {}
        self._parts: dict[str, dict[str, str]] = {}
        self.reload()

    def reload(self) -> None:
        try:
            saved: dict[str, Any] = json.loads(self._path.read_bytes())
            self._steps, self._parts = dict(saved["steps"]), dict(saved["parts"])
        except (OSError, ValueError, KeyError, TypeError):
            self._steps, self._parts = {}, {}

    def step_key(self, step: str) -> str:
        return self._steps.get(step, "")

    def set_step(self, step: str, key: str) -> None:
        with self._writing:
            self._steps[step] = key
            self._save()

    def part_key(self, part: str) -> str:
        return self._parts.get(part, {}).get("key", "")

    def set_part(self, part: str, state: State, message: str, key: str = "") -> None:
        with self._writing:
            self._parts[part] = {"state": state, "message": message, "key": key}
            self._save()

    def ready(self) -> list[str]:
        return [name for name, part in self._parts.items() if part["state"] == "ready"]

    def failures(self) -> dict[str, str]:
        return {name: part["message"] for name, part in self._parts.items() if part["state"] == "failed"}

    def _save(self) -> None:
        sibling = self._path.with_suffix(".new")
        sibling.write_text(
            json.dumps({"pid": os.getpid(), "parts": self._parts, "steps": self._steps}, indent=1)
        )
        sibling.replace(self._path)
