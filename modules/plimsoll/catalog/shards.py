"""The names of a model that comes in several files."""

import re
from collections.abc import Collection

_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
# Pieces of one file, cut at arbitrary bytes, from before llama.cpp could read split models.
_PIECE = re.compile(r"(?<=\.gguf)(?:\.part\d+of\d+|-split-[a-z])$", re.IGNORECASE)


def shard_names(name: str) -> list[str]:
    """Every file of the set that `name` belongs to, in order; just `name` if it stands alone."""
    match = _SHARD.search(name)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        return [name]
    before, after = name[: match.start(1)], name[match.end(1) :]
    return [f"{before}{number:05}{after}" for number in range(1, int(match[2]) + 1)]


def is_piece(name: str) -> bool:
    return bool(_PIECE.search(name))


def whole_name(name: str) -> str:
    """What the set would be called if it were one file."""
    return _SHARD.sub("", _PIECE.sub("", name))


def group_files(files: Collection[str]) -> dict[str, list[str]]:
    """By whole name. Where a model is there both joined and in parts, the joined file stands for it."""
    groups: dict[str, list[str]] = {}
    for file in sorted(files):
        groups.setdefault(whole_name(file), []).append(file)
    return {name: [name] if name in group else group for name, group in groups.items()}
