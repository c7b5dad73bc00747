"""Newer loader libraries than the pinned ones, kept as a second set of pins inside the environment."""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

_VERSIONS = "versions.json"
_PINNED = re.compile(r"(?P<name>[\w.-]+)(?P<extras>\[[^\]]*\])?==(?P<version>[^\s;]+)")


def normalised(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def with_versions(line: str, versions: Mapping[str, str]) -> str:
    """A line of pins.txt or of a list of requirements."""
    found = _PINNED.match(line)
    if not (found and (version := versions.get(normalised(found["name"])))):
        return line
    return line[: found.start("version")] + version + line[found.end() :]


class Trial:
    """It lapses when the checkout's own pins change, since those may have overtaken it."""

    def __init__(self, folder: Path, pins: Path, llama_source_pin: Path) -> None:
        self._folder = folder
        self._pins = pins
        self._llama_source_pin = llama_source_pin

    def versions(self) -> dict[str, str]:
        try:
            saved = json.loads((self._folder / _VERSIONS).read_bytes())
            return dict(saved["versions"]) if saved["based_on"] == self._basis() else {}
        except (OSError, ValueError, KeyError, TypeError):
            return {}

    def in_place_of(self, shipped: Path) -> Path:
        return self._folder / shipped.name if self.versions() else shipped

    def llama_source(self) -> str:
        return self.in_place_of(self._llama_source_pin).read_text()

    def begin(self, versions: Mapping[str, str], llama_source: str) -> None:
        """With no versions, it ends."""
        shutil.rmtree(self._folder, ignore_errors=True)
        if not versions:
            return
        self._folder.mkdir()
        lines = [with_versions(line, versions) for line in self._pins.read_text().splitlines()]
        (self._folder / self._pins.name).write_text("\n".join(lines) + "\n")
        (self._folder / self._llama_source_pin.name).write_text(llama_source)
        (self._folder / _VERSIONS).write_text(json.dumps({"based_on": self._basis(), "versions": versions}))

    def _basis(self) -> str:
        return hashlib.sha256(self._pins.read_bytes()).hexdigest()
