"""A place that may hold a model, and listing folders that may not be there."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    source: str
    problem: str | None = None  # known without opening `path`


def visible_children(folder: Path) -> list[os.DirEntry[str]]:
    """By name. Hidden ones are work in progress, or the ._ files that macOS leaves on other disks."""
    try:
        with os.scandir(folder) as children:
            return sorted((child for child in children if child.name[0] != "."), key=lambda child: child.name)
    except (OSError, ValueError):
        return []


def is_folder(child: os.DirEntry[str]) -> bool:
    try:
        return child.is_dir()
    except OSError:  # a link to itself
        return False


def files_below(folder: Path) -> list[Path]:
    return sorted(
        Path(parent, name) for parent, _, names in os.walk(folder) for name in names if name[0] != "."
    )
