"""A textgen folder, in either layout."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from plimsoll.catalog.paths import is_folder, path_from, visible_children
from plimsoll.core.errors import PlimsollError
from plimsoll.textgen.flags_file import FLAGS_FILE, read_flags_file

_SIGNS = frozenset(
    {"characters", "grammars", "instruction-templates", "logs", "models", "presets", "prompts", "users"}
    | {"settings.yaml", "settings.json"}
)
_MOST_MEGABYTES = 200


@dataclass(frozen=True)
class Source:
    root: Path  # the program's folder
    homes: tuple[Path, ...]  # user_data, and the root too where an upgrade has left things in it

    @classmethod
    def at(cls, typed: str, data_folder: Path) -> "Source":
        """Forgives the quotes and backslashes of a path that was copied from a terminal."""
        if not (bare := typed.strip().strip("'\"")):
            raise PlimsollError("Give the path of textgen's folder.")
        spellings = [path_from(each) for each in (typed, bare, bare.replace("\\ ", " "))]
        if not (folder := next(filter(is_folder, spellings), None)):
            raise PlimsollError(f"There is no folder {spellings[1]}. Give the one that holds textgen.")
        if not os.access(folder, os.R_OK | os.X_OK):
            raise PlimsollError(f"{folder} may not be read by this user. Change its permissions.")
        homes = tuple(
            home
            for home in (folder / "user_data", folder)
            if _SIGNS & {child.name for child in visible_children(home)}
        )
        if not homes:
            raise PlimsollError(
                f"{folder} is not textgen's folder: it has no user_data, logs, characters or models. "
                "Give the one with textgen's server.py, or its user_data."
            )
        if any(data_folder.resolve() == home.resolve() for home in homes):
            raise PlimsollError(
                f"{folder} is Plimsoll's own data folder. Give textgen's, or another --user-data-dir."
            )
        return cls(folder.parent if folder.name == "user_data" else folder, homes)

    def files(self, *folders: str) -> list[Path]:
        return [path for path in self.children(*folders) if not is_folder(path)]

    def children(self, *folders: str) -> list[Path]:
        """Less the empty notes, such as place-your-models-here.txt, by which git keeps a folder."""
        found = (each for home in self.homes for name in folders for each in visible_children(home / name))
        return [Path(each) for each in found if not each.name.startswith("place-your-")]

    def unreadable_folders(self) -> list[Path]:
        found = (path for top in self.existing(*sorted(_SIGNS)) for path in (top, *below(top, 2)))
        return [path for path in found if is_folder(path) and not os.access(path, os.R_OK | os.X_OK)]

    def existing(self, *names: str) -> list[Path]:
        return [home / name for home in self.homes for name in names if os.path.lexists(home / name)]

    def folders_of(self, usual: str, moved_by: str) -> Iterator[Path]:
        """The usual one, and those that a flag in CMD_FLAGS.txt names."""
        yield from filter(is_folder, self.existing(usual))
        for path in self.existing(FLAGS_FILE):
            with contextlib.suppress(PlimsollError):  # the report names the file in any case
                words = [part for word in read_flags_file(path) for part in word.split("=", 1)]
                for flag, value in itertools.pairwise(words):
                    if flag == moved_by:
                        yield path_from(str(self.root / os.path.expanduser(value)))  # noqa: PTH111

    def extensions(self) -> list[Path]:
        inside = (visible_children(home / "extensions") for home in dict.fromkeys((*self.homes, self.root)))
        folders = (Path(child) for children in inside for child in children)
        return [each for each in folders if any(it.name == "script.py" for it in visible_children(each))]

    def name_of(self, path: Path) -> str:
        """For the report."""
        return next(
            (path.relative_to(it).as_posix() for it in self.homes if path.is_relative_to(it)), str(path)
        )


def read_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise PlimsollError("It is not an ordinary file, or is a link that leads nowhere.")
        if path.stat().st_size > _MOST_MEGABYTES * 10**6:
            raise PlimsollError(f"It is over {_MOST_MEGABYTES} MB.")
        return path.read_bytes()
    except OSError as error:
        raise PlimsollError(f"It could not be read: {error.strerror}.") from None


def below(folder: Path, depth: int) -> Iterator[Path]:
    """Files and folders, also through links."""
    for path in map(Path, visible_children(folder) if depth else ()):
        yield path
        yield from below(path, depth - 1)
