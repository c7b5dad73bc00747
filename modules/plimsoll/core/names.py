"""Names that become file names. Every one that a page or a file gives passes through `checked_name`."""

import itertools
import re
import unicodedata
from pathlib import Path

from plimsoll.core.errors import PlimsollError

_MOST_BYTES = 230  # of the 255 that a file's name may have, less room for its endings
_LONGEST_MADE_BYTES = 100


def checked_name(name: str) -> str:
    """The name of a file inside a folder, never of the folder, its parent or a hidden file."""
    if not name or name.startswith(".") or re.search(r"[/\\\x00-\x1f\ud800-\udfff]", name):
        raise PlimsollError(f"{name!a} cannot be a file's name. Leave out slashes, and a dot at the start.")
    if len(name.encode()) > _MOST_BYTES:
        raise PlimsollError(f"The name “{name[:30]}…” is too long for a file. Shorten it.")
    return name


def free_name(folder: Path, wanted: str) -> str:
    """As near to `wanted` as a file's stem can be, and unlike any in the folder whatever their case."""
    plain = re.sub(r'[\s/\\:*?"<>|\x00-\x1f\ud800-\udfff]+', " ", unicodedata.normalize("NFC", wanted))
    stem = plain.encode()[:_LONGEST_MADE_BYTES].decode(errors="ignore").strip(". ") or "Unnamed"
    taken = {unicodedata.normalize("NFC", path.stem).casefold() for path in folder.glob("*")}
    names = itertools.chain([stem], (f"{stem} {number}" for number in itertools.count(2)))
    return next(name for name in names if name.casefold() not in taken)
