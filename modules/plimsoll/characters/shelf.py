"""A folder of characters or of personas. An item's id is its file's stem; its name is inside the file."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import yaml

from plimsoll.characters.character import Character, Persona
from plimsoll.characters.fields import KNOWN_KEYS, Fields
from plimsoll.characters.formats import MOST_BYTES, read_fields
from plimsoll.characters.pictures import PNG_SIGNATURE, shrink
from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically
from plimsoll.core.names import checked_name, free_name

Item = TypeVar("Item", Character, Persona)

# The first that exists is read. Only .yaml is written, so a file of another kind stays as it came.
_SOURCES = (".yaml", ".yml", ".json", ".png")
AVATAR = ".avatar.png"
_PICTURES = (AVATAR, ".png", ".jpg", ".jpeg", ".webp")
STORED_PIXELS = 512


@dataclass(frozen=True)
class Listing(Generic[Item]):
    items: dict[str, Item]  # by id, in the order of their names
    problems: tuple[str, ...]  # a sentence for each file that was skipped


class Shelf(Generic[Item]):
    """Any thread may call. A file that was changed by hand is seen at once."""

    def __init__(self, folder: Path, noun: str, parse: Callable[[Fields], Item]) -> None:
        self.folder = folder
        self.revision = 0  # counts our own changes
        self._noun = noun
        self._parse: Callable[[Fields], Item] = parse
        self._lock = threading.Lock()
        self._read: Callable[[Path, object], Item | str] = functools.lru_cache(maxsize=4096)(self._read_now)

    def list(self) -> Listing[Item]:
        items: dict[str, Item] = {}
        problems = []
        for name in self._ids():
            try:
                items[name] = self.get(name)
            except PlimsollError as error:
                problems.append(str(error))
        return Listing(dict(sorted(items.items(), key=lambda pair: pair[1].name.casefold())), tuple(problems))

    def has(self, name: str) -> bool:
        return self._first(name, _SOURCES) is not None

    def get(self, name: str) -> Item:
        if not (path := self._first(name, _SOURCES)):
            raise PlimsollError(f"The {self._noun} “{name}” is no longer in {self.folder}.")
        with _explained(f"read {path}"):
            status = path.stat()
            item = self._read(path, (status.st_mtime_ns, status.st_size, status.st_ino))
        if isinstance(item, str):
            raise PlimsollError(f"{path.name} cannot be used as a {self._noun}. {item}")
        return item

    def picture(self, name: str) -> Path | None:
        path = self._first(name, _PICTURES)
        with _explained(f"read {path}"):
            return path if path and path.stat().st_size else None

    def save(self, name: str | None, fields: Fields, picture: bytes | None = None) -> str:
        """Returns the id, a new one for None. A picture of None stays as it is, and an empty one goes."""
        item = self._parse(fields)
        small = picture and shrink(picture, STORED_PIXELS)
        with self._lock:
            if name is None:
                name, others = free_name(self.folder, item.name.replace(".", " ")), {}
            else:
                others = self._other_keys(name)
            values = item.model_dump(mode="json", exclude_defaults=True) | others
            write_atomically(
                self._path(name, ".yaml"), yaml.safe_dump(values, allow_unicode=True, sort_keys=False)
            )
            if small is not None:
                self._set_picture(name, small)
            self.revision += 1
        return name

    def add(self, file_name: str, content: bytes) -> str:
        """Imports a file beside any others of the same name, and returns the new id."""
        try:
            return self.save(
                None, read_fields(content), content if content.startswith(PNG_SIGNATURE) else None
            )
        except PlimsollError as error:
            raise PlimsollError(f"{file_name} was not imported. {error}") from None

    def delete(self, name: str) -> None:
        with self._lock:
            self._remove(name, (*_PICTURES, *reversed(_SOURCES)))
            self.revision += 1

    def _ids(self) -> Iterator[str]:
        with _explained(f"read {self.folder}"):
            paths = sorted(self.folder.iterdir()) if self.folder.exists() else []
        stems = (path.stem for path in paths if path.suffix in _SOURCES and not path.name.startswith("."))
        yield from (stem for stem in dict.fromkeys(stems) if not stem.endswith(".avatar"))

    def _path(self, name: str, suffix: str) -> Path:
        return self.folder / f"{checked_name(name)}{suffix}"

    def _first(self, name: str, suffixes: tuple[str, ...]) -> Path | None:
        with _explained(f"read {self.folder}"):
            return next((path for each in suffixes if (path := self._path(name, each)).is_file()), None)

    def _read_now(self, path: Path, version: object) -> Item | str:
        if path.stat().st_size > MOST_BYTES:
            return f"It is over {MOST_BYTES // 10**6} MB."
        try:
            return self._parse(read_fields(path.read_bytes()))
        except PlimsollError as error:
            return str(error)

    def _other_keys(self, name: str) -> dict[str, Any]:
        """Another program's keys are kept, and a file that cannot be read is never written over."""
        self.get(name)
        if not (path := self._first(name, (".yaml",))):
            return {}
        with _explained(f"read {path}"):
            return {
                key: value for key, value in read_fields(path.read_bytes()).items() if key not in KNOWN_KEYS
            }

    def _set_picture(self, name: str, png: bytes) -> None:
        """NAME.png may be the user's only copy of a card, so it is hidden, if need be by an empty file."""
        if png or self._first(name, _PICTURES[1:]):
            write_atomically(self._path(name, AVATAR), png)
        else:
            self._remove(name, _PICTURES[:1])

    def _remove(self, name: str, suffixes: tuple[str, ...]) -> None:
        for suffix in suffixes:
            with _explained(f"delete {self._path(name, suffix)}"):
                self._path(name, suffix).unlink(missing_ok=True)


@contextlib.contextmanager
def _explained(attempt: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PlimsollError(f"Could not {attempt}: {error.strerror}.") from None
