"""The presets that ship, and the user's."""

import contextlib
import re
import threading
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically
from plimsoll.core.names import checked_name
from plimsoll.options.preset_file import SUFFIXES, Preset, preset_text, read_preset
from plimsoll.options.sampling import SamplingOptions

AUTOMATIC = "Automatic"  # stands for no preset: the model's recommended sampling, or else our defaults
_LONGEST_NAME = 60
_UNFIT_FOR_A_FILE_NAME = re.compile(r'^\.|[/\\:*?"<>|%]')


class Presets:
    """The folders are the truth, so a file that is dropped in or edited applies at once."""

    def __init__(self, own: Path, shipped: Path) -> None:
        self.folder = own
        self._shipped = shipped
        self._lock = threading.RLock()
        self._read: dict[Path, tuple[object, Preset | str]] = {}

    def usable(self) -> list[Preset]:
        return [entry for _, entry in self._entries().values() if isinstance(entry, Preset)]

    def problems(self) -> list[str]:
        """A sentence for each file that is skipped."""
        return [entry for _, entry in self._entries().values() if isinstance(entry, str)]

    def get(self, name: str) -> Preset:
        """`name` is only ever compared with those listed, so it cannot lead out of the folders."""
        _, entry = self._entries().get(_key(name), (None, None))
        if isinstance(entry, Preset):
            return entry
        names = ", ".join([AUTOMATIC, *(preset.name for preset in self.usable())])
        raise PlimsollError(
            entry or f"There is no preset {name!r}. There are {names}; your own go in {self.folder}."
        )

    def is_own(self, preset: Preset) -> bool:
        return preset.path.parent == self.folder

    def save(self, name: str, options: SamplingOptions, replace: bool = False) -> Preset:
        with self._lock:
            name, path = self._place(name)
            earlier = self._own(name) if replace else None
            if earlier is None:
                self._check_free(name)
            elif earlier.path.suffix.lower() != ".txt":
                path = earlier.path
            write_atomically(path, preset_text(options, earlier))
            if earlier and earlier.path != path:
                with _plain_errors("replace", earlier.path):
                    earlier.path.unlink()
            return self.get(name)

    def rename(self, name: str, new_name: str) -> Preset:
        with self._lock:
            preset = self._own(name)
            new_name, path = self._place(new_name)
            if _key(new_name) != _key(name):
                self._check_free(new_name)
            with _plain_errors("rename", preset.path):
                preset.path.rename(path.with_suffix(preset.path.suffix))
            return self.get(new_name)

    def delete(self, name: str) -> None:
        with self._lock:
            path = self._own(name).path
            with _plain_errors("delete", path):
                path.unlink()

    def _own(self, name: str) -> Preset:
        preset = self.get(name)
        if not self.is_own(preset):
            raise PlimsollError(f"{preset.name} comes with Plimsoll. Save a copy under another name.")
        return preset

    def _check_free(self, name: str) -> None:
        _, entry = self._entries().get(_key(name), (None, None))
        if isinstance(entry, str):
            raise PlimsollError(f"{entry} That file is left as it is; choose another name.")
        if entry or is_automatic(name):
            raise PlimsollError(f"There is already a preset called {name}. Choose another name.")

    def _place(self, name: str) -> tuple[str, Path]:
        """The name, tidied, and its file. What a file's name cannot hold is written as %2F and the like."""
        name = unicodedata.normalize("NFC", " ".join(name.split()))
        if not name or any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
            raise PlimsollError("Give the preset a name of ordinary characters.")
        stem = _UNFIT_FOR_A_FILE_NAME.sub(lambda match: quote(match[0], "").replace(".", "%2E"), name)
        if len(name) > _LONGEST_NAME:
            raise PlimsollError(f"That name is too long. Use at most {_LONGEST_NAME} characters.")
        return name, self.folder / f"{checked_name(stem)}.yaml"

    def _entries(self) -> dict[str, tuple[Path, Preset | str]]:
        """By name: a file, and its preset or its problem. One of the user's hides one of ours."""
        entries: dict[str, tuple[Path, Preset | str]] = {}
        with self._lock:
            for path in [*_files(self._shipped), *_files(self.folder)]:
                name = unicodedata.normalize("NFC", unquote(path.stem))
                rival, _ = entries.get(_key(name), (None, None))
                if is_automatic(name) or (rival and rival.parent == path.parent):
                    entries[str(path)] = (path, f"{path} needs another name, since {name} is taken.")
                else:
                    entries[_key(name)] = (path, self._preset_or_problem(name, path))
        return entries

    def _preset_or_problem(self, name: str, path: Path) -> Preset | str:
        stamp = None
        with contextlib.suppress(OSError):
            status = path.stat()
            stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
        if path not in self._read or self._read[path][0] != stamp:
            try:
                self._read[path] = (stamp, read_preset(name, path))
            except PlimsollError as error:
                self._read[path] = (stamp, str(error))
        return self._read[path][1]


def is_automatic(name: str) -> bool:
    return _key(name) == _key(AUTOMATIC)


def _key(name: str) -> str:
    """A Mac's disk tells neither capitals nor the two ways to write an accent apart."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def _files(folder: Path) -> list[Path]:
    found = [path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES]
    return sorted(found, key=lambda path: (path.stem.casefold(), SUFFIXES.index(path.suffix.lower())))


@contextlib.contextmanager
def _plain_errors(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PlimsollError(
            f"Could not {verb} {path}: {error.strerror}. Check the folder's permissions."
        ) from None
