"""Where things are in a checkout, and what it asks to have installed."""

import hashlib
import os
import re
import sys
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from install.errors import SetupError
from install.trial import Trial, with_versions

APP = "app"
_PINS, _LLAMA_SOURCE_PIN = "install/pins.txt", "install/llama-cpp-source.txt"
EXTENSION_LIST = "extensions/"
# Named, since users put strangers' extensions in the same folder, and nothing is installed for those.
_EXTENSION_LISTS = ("extensions/speech",)
# gptqmodel demands one old NumPy, which pinning it would force on everyone.
_UNPINNED_EXTRA = "gptq"


def digest(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:16]


def cache_folder() -> Path:
    """The folder that the app finds with platformdirs, which is not installed yet."""
    if chosen := os.environ.get("PLIMSOLL_CACHE_DIR"):
        return Path(chosen).absolute()
    xdg = Path(os.environ.get("XDG_CACHE_HOME", "").strip())
    if xdg.is_absolute():
        return xdg / "plimsoll"
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "plimsoll"


def _requirement_lines(file: Path) -> list[str]:
    lines = file.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


@dataclass(frozen=True)
class Checkout:
    root: Path

    @property
    def venv(self) -> Path:
        return self.root / ".venv"

    @property
    def python(self) -> Path:
        return self.venv / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        version = f"{sys.version_info.major}.{sys.version_info.minor}{'t' if 't' in sys.abiflags else ''}"
        return self.venv / "lib" / f"python{version}" / "site-packages"

    @property
    def trial(self) -> Trial:
        return Trial(self.venv / "newer", self.root / _PINS, self.root / _LLAMA_SOURCE_PIN)

    @property
    def pins(self) -> Path:
        return self.trial.in_place_of(self.root / _PINS)

    @property
    def llama_source_pin(self) -> Path:
        return self.trial.in_place_of(self.root / _LLAMA_SOURCE_PIN)

    @property
    def llama_trim(self) -> Path:
        return self.root / "install" / "trim.cmake"

    @cached_property
    def requirements(self) -> dict[str, list[str]]:
        """pyproject.toml's lists by name: the app's own, each extra and each dependency group.

        Those of the bundled extensions are among them, as "extensions/NAME".
        """
        path = self.root / "pyproject.toml"
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8"))
        except tomllib.TOMLDecodeError as error:
            raise SetupError(f"{path} is not valid TOML: {error}. Mend it or restore it from git.") from error
        project = document["project"]
        extras = project["optional-dependencies"]
        files = {name: self.root / name / "requirements.txt" for name in _EXTENSION_LISTS}
        lists = {
            APP: project["dependencies"],
            **{name: lines for name, lines in extras.items() if name != _UNPINNED_EXTRA},
            **document["dependency-groups"],
            **{name: _requirement_lines(file) for name, file in files.items() if file.is_file()},
        }
        newer = self.trial.versions()
        return {name: [with_versions(line, newer) for line in lines] for name, lines in lists.items()}

    @cached_property
    def pins_digest(self) -> str:
        files = (self.pins, self.llama_source_pin, self.llama_trim)
        return digest(self.requirements, [file.read_bytes() for file in files])

    def pinned_version(self, package: str) -> str:
        found = re.search(rf"^{re.escape(package)}==([^\s;]+)", self.pins.read_text(), re.MULTILINE)
        if not found:
            raise SetupError(f"{self.pins} has no version of {package}. Restore the file from git.")
        return found[1]
