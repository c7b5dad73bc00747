"""Importing an extension's modules, in the app or in a child process."""

import hashlib
import importlib
import importlib.machinery
import importlib.util
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class ExtensionCode:
    """Something of an extension's that a child process is to run."""

    extension: str
    folder: Path | None  # None for an installed package
    target: str  # "module:name", where the module is in that folder, or else installed

    def load(self) -> Any:
        module, _, name = self.target.partition(":")
        first = module.partition(".")[0]
        if self.folder and ((self.folder / f"{first}.py").is_file() or (self.folder / first).is_dir()):
            return getattr(import_from(self.folder, module), name)
        return getattr(importlib.import_module(module), name)


def import_from(folder: Path, module: str) -> ModuleType:
    """The folder becomes a package, so relative imports work and two extensions' files cannot clash."""
    package = _package_name(folder)
    if package not in sys.modules:
        spec = importlib.machinery.ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[package] = importlib.util.module_from_spec(spec)
    importlib.invalidate_caches()
    return importlib.import_module(f"{package}.{module}")


def forget_modules(folder: Path) -> None:
    """So that the next import reads its files again."""
    package = _package_name(folder)
    for name in [name for name in list(sys.modules) if name.partition(".")[0] == package]:
        del sys.modules[name]


def _package_name(folder: Path) -> str:
    return f"plimsoll_extension_{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"


def place_of(error: BaseException, folder: Path | None) -> str:
    """The last line of the extension's own that `error` passed, in brackets after a space; or nothing."""
    if not folder or isinstance(error, SyntaxError):  # whose own words have the place
        return ""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if (path := Path(frame.filename)).is_relative_to(folder):
            return f" ({path.relative_to(folder)}, line {frame.lineno})"
    return ""
