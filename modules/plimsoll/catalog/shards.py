"""The names of a model that comes in several files."""

import re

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
