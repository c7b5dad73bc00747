"""Fetches one file over HTTP, going on from where an earlier attempt stopped.

huggingface_hub cannot: with or without Xet, each call writes a new temporary file and deletes it on failure.
"""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
from huggingface_hub import constants, get_session

from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import GIB

_LONGEST_RANGE = 8 * GIB  # the hub's servers refuse to send a very large file in one response
_PAUSES = (0.2, 1, 3)  # in seconds, between attempts that gain nothing
_PASSING_STATUSES = frozenset({408, 429, 500, 502, 503, 504})


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    size: int
    sha256: str | None
    headers: Mapping[str, str] = field(default_factory=dict)


def partial_path(destination: Path) -> Path:
    return destination.with_name(f"{destination.name}.incomplete")


def bytes_present(destination: Path) -> int:
    return next(
        (path.stat().st_size for path in (destination, partial_path(destination)) if path.exists()), 0
    )


def transfer(remote: RemoteFile, destination: Path, on_progress: Callable[[int], None]) -> None:
    """`destination` appears only once it is whole and checked. Raises httpx2's errors and OSError."""
    partial = partial_path(destination)
    partial.parent.mkdir(parents=True, exist_ok=True)
    partial.touch()
    pauses = list(_PAUSES)
    furthest = partial.stat().st_size
    while partial.stat().st_size < remote.size:
        try:
            _fetch_more(remote, partial, on_progress)
            fault: httpx2.HTTPError = httpx2.ReadError("the server sent less than the whole file")
        except httpx2.TransportError as error:
            fault = error
        except httpx2.HTTPStatusError as error:
            if error.response.status_code not in _PASSING_STATUSES:
                raise
            fault = error
        if partial.stat().st_size > furthest:
            furthest, pauses = partial.stat().st_size, list(_PAUSES)
        elif pauses:
            time.sleep(pauses.pop(0))
        else:
            raise fault
    if partial.stat().st_size != remote.size or (remote.sha256 and _sha256(partial) != remote.sha256):
        partial.unlink()
        raise PlimsollError(f"{remote.name} arrived damaged and was removed. Try again.")
    partial.replace(destination)


def _fetch_more(remote: RemoteFile, partial: Path, on_progress: Callable[[int], None]) -> None:
    start = partial.stat().st_size
    headers = {**remote.headers, "Accept-Encoding": "identity"}
    if start or remote.size > _LONGEST_RANGE:
        headers["Range"] = f"bytes={start}-{min(start + _LONGEST_RANGE, remote.size) - 1}"
    timeout = max(30, constants.HF_HUB_DOWNLOAD_TIMEOUT)
    with get_session().stream(
        "GET", remote.url, headers=headers, timeout=timeout, follow_redirects=True
    ) as response:
        response.raise_for_status()
        # A server that ignores the range sends the file from its start.
        with partial.open("ab" if response.status_code == 206 else "wb") as file:
            next_report = 0.0
            for chunk in response.iter_bytes():
                file.write(chunk)
                if file.tell() > remote.size:
                    return
                if time.monotonic() >= next_report or file.tell() == remote.size:
                    file.flush()
                    on_progress(file.tell())
                    next_report = time.monotonic() + 0.1


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
