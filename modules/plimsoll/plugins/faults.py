"""Saying what went wrong in an extension."""

import asyncio
import importlib.metadata
import shlex
import sys
import threading
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from plimsoll.core.errors import PlimsollError
from plimsoll.core.extension_code import place_of
from plimsoll.core.installation import Installation
from plimsoll.core.text import whole_characters
from plimsoll.plugins.secrets import without_secrets

_LONGEST = 600
_INSTALLED_BY_SET_UP = "extensions/speech"  # as install/checkout.py has it


def is_interruption(error: BaseException) -> bool:
    """Whether the app ended an extension's code from outside. Anything else, of any class, is its fault."""
    if isinstance(error, asyncio.CancelledError):
        try:
            task = asyncio.current_task()
        except RuntimeError:  # this thread has no event loop
            return False
        return bool(task and task.cancelling())
    if isinstance(error, KeyboardInterrupt):
        return threading.current_thread() is threading.main_thread()  # signals reach no other
    return isinstance(error, GeneratorExit)


def describe_fault(error: BaseException, folder: Path | None) -> str:
    """In whole sentences."""
    if isinstance(error, ModuleNotFoundError):
        return _missing(error, folder)
    try:
        words = without_secrets(str(error).strip(), error)
    except Exception:
        words = ""
    if not isinstance(error, PlimsollError):
        words = f"{type(error).__name__}: {words}".strip(": ").rstrip(".") + place_of(error, folder)
    words = whole_characters(words if len(words) <= _LONGEST else f"{words[:_LONGEST]}…")
    return words if words.endswith((".", "…", "?")) else f"{words}."


def missing_requirements(folder: Path) -> list[str]:
    """The lines of its requirements.txt that name a package which is not installed."""
    try:
        lines = (folder / "requirements.txt").read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError:
        return []
    missing = []
    for line in (line.partition(" #")[0].strip() for line in lines):
        try:
            wanted = Requirement(line)
            if not wanted.marker or wanted.marker.evaluate():
                importlib.metadata.version(wanted.name)
        except InvalidRequirement:
            continue  # a comment, or an option of pip's
        except importlib.metadata.PackageNotFoundError:
            missing.append(line)
    return missing


def install_advice(folder: Path, requirements: list[str]) -> str:
    installation = Installation.locate()
    checkout = installation.checkout if installation.is_by_script else None
    if checkout and folder == checkout / _INSTALLED_BY_SET_UP:
        names = ", ".join(Requirement(line).name for line in requirements)
        command = installation.command("--extensions", folder.name)
        return f"It needs {names}. To install that, start once with: {command}"
    command = shlex.join([sys.executable, "-m", "pip", "install", *requirements])
    return f"It needs {', '.join(requirements)}, which Plimsoll does not install unasked. Run: {command}"


def _missing(error: ModuleNotFoundError, folder: Path | None) -> str:
    opening = f"{error}{place_of(error, folder)}."
    if folder and (missing := missing_requirements(folder)):
        return f"{opening} {install_advice(folder, missing)}"
    command = shlex.join([sys.executable, "-m", "pip", "install"])
    return f"{opening} Install the package that has it with: {command} PACKAGE"
