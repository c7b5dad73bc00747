"""The mcpServers JSON."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pydantic

from plimsoll.extension import Problem

EMPTY = '{\n  "mcpServers": {}\n}\n'
_SHAPE = 'It must look like {"mcpServers": {"NAME": {"command": "…", "args": ["…"]}}}.'


class Entry(pydantic.BaseModel):
    """Other programs' keys are passed over, their lists of approved functions included."""

    model_config = pydantic.ConfigDict(frozen=True, coerce_numbers_to_str=True)

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    disabled: bool = False

    @property
    def identity(self) -> str:
        """Differs once a name stands for another server, or for another account on it."""
        told = self.model_dump(exclude={"type", "disabled"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps(told, sort_keys=True).encode()).hexdigest()


def parse(text: str) -> dict[str, Entry]:
    try:
        document = json.loads(text if text.strip() else EMPTY)
        json.dumps(document, ensure_ascii=False).encode()  # refuses half a character
    except (ValueError, RecursionError) as error:
        raise Problem(f"The list of servers is not valid JSON: {error}.") from None
    servers = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(servers, dict):
        raise Problem(f"The list of servers has no object mcpServers. {_SHAPE}")
    return {name: _entry(name, given) for name, given in servers.items()}


def _entry(name: str, given: object) -> Entry:
    if not isinstance(given, dict):
        raise Problem(f"The server {name} is not an object. {_SHAPE}")
    try:
        return Entry.model_validate(given)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        words = fault["msg"].replace("a valid tuple", "a list")
        raise Problem(f"In the server {name}, {'.'.join(map(str, fault['loc']))}: {words}.") from None


def obstacle(entry: Entry) -> str | None:
    """Why this one cannot be started. The others still can."""
    if bool(entry.command) == bool(entry.url):
        return 'Give it either a "command" or a "url".'
    if entry.type == "sse":
        return "The older SSE transport is not supported. Use its streamable HTTP address, often /mcp."
    try:
        is_web = urlsplit(entry.url).scheme in ("http", "https")
    except ValueError:
        is_web = False
    return (
        "Its url must be an address that begins with http:// or https://."
        if entry.url and not is_web
        else None
    )


def read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return EMPTY
    except (OSError, UnicodeError) as error:
        raise Problem(f"{path} cannot be read: {error}.") from None


def version(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def write(path: Path, text: str) -> None:
    """Only its owner may read it, since it often holds keys."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise Problem(f"Could not save {path}: {error.strerror}.") from None
