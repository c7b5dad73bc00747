"""Looking at paths that may be missing, forbidden or absurd, where pathlib would raise."""

# ruff: noqa: PTH100, PTH111, PTH112

import contextlib
import os
from pathlib import Path


def path_from(text: str) -> Path:
    """Absolute, but with its links kept: in the Hugging Face cache only the link has the file's name."""
    with contextlib.suppress(ValueError):  # ~ before what cannot be a user's name
        text = os.path.expanduser(text)
    return Path(os.path.abspath(text))


def printable(text: str) -> str:
    """A file name on Linux need not be UTF-8, and one that is not could not be sent to a browser."""
    return text.encode(errors="replace").decode()


def is_folder(path: Path | os.DirEntry[str]) -> bool:
    return os.path.isdir(path)


def visible_children(folder: Path) -> list[os.DirEntry[str]]:
    """By name. Hidden ones are work in progress, or the ._ files that macOS leaves on other disks."""
    try:
        with os.scandir(folder) as children:
            return sorted((child for child in children if child.name[0] != "."), key=lambda child: child.name)
    except (OSError, ValueError):
        return []


def subfolders(children: list[os.DirEntry[str]]) -> list[Path]:
    """Real ones first, then links to folders."""
    real = [Path(child) for child in children if child.is_dir(follow_symlinks=False)]
    return real + [Path(child) for child in children if child.is_symlink() and is_folder(child)]


def files_below(folder: Path) -> list[Path]:
    return sorted(
        Path(parent, name) for parent, _, names in os.walk(folder) for name in names if name[0] != "."
    )
