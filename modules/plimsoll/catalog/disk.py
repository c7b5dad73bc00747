"""Checks for room before a large file is written."""

import shutil
from pathlib import Path

from plimsoll.catalog.paths import is_folder
from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import MIB, format_bytes

_SPARE_BYTES = 200 * MIB  # a disk filled to the brim could no longer save a chat


def free_bytes(folder: Path) -> int:
    """The folder need not exist yet."""
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if is_folder(path))).free


def require_room(folder: Path, needed_bytes: int, purpose: str, way_out: str) -> None:
    free = free_bytes(folder)
    if needed_bytes and needed_bytes + _SPARE_BYTES > free:
        raise PlimsollError(
            f"{purpose} needs {format_bytes(needed_bytes + _SPARE_BYTES)} in {folder}, and "
            f"{format_bytes(free)} is free. Make room, or {way_out}."
        )
