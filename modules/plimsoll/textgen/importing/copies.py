"""Copying presets, templates, grammars, characters and personas, beside those that are here."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plimsoll.characters.fields import character_from, persona_from
from plimsoll.characters.formats import read_fields
from plimsoll.characters.pictures import shrink
from plimsoll.characters.shelf import AVATAR, STORED_PIXELS
from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically
from plimsoll.core.names import checked_name, free_name
from plimsoll.options import grammar_files, preset_file
from plimsoll.options.presets import is_automatic
from plimsoll.prompts import template_choices
from plimsoll.textgen.importing.ledger import digest
from plimsoll.textgen.importing.move import Move
from plimsoll.textgen.importing.source import read_file

_PICTURES = (".png", ".jpg", ".jpeg", ".webp")
_SPEAKERS = (".yml", ".yaml", ".json", ".png")


@dataclass(frozen=True)
class Kind:
    title: str
    folder: Path
    suffixes: Sequence[str]  # of several files with one stem, textgen reads the first
    meaning: Callable[[Path], object]  # equal for two files that do the same; raises for a bad one
    shipped: Path | None = None
    has_pictures: bool = False


def presets(move: Move) -> Kind:
    folders = move.home.folders
    return Kind("Presets", folders.presets, preset_file.SUFFIXES, _samplers, folders.shipped_presets)


def templates(move: Move) -> Kind:
    suffixes, read = template_choices.SUFFIXES, template_choices.read_template
    return Kind("Templates", move.home.templates.folder, suffixes, read, template_choices.SHIPPED)


def grammars(move: Move) -> Kind:
    folder = grammar_files.GrammarFiles(move.home.folders.data).folder
    return Kind("Grammars", folder, grammar_files.SUFFIXES, grammar_files.read_grammar)


def characters(move: Move) -> Kind:
    return _speakers("Characters", move.home.folders.data / "characters", character_from)


def personas(move: Move) -> Kind:
    return _speakers("Personas", move.home.folders.data / "users", persona_from)


def copy_all(move: Move, kind: Kind, *folders: str) -> dict[str, str]:
    """Returns each one's stem here, by its stem there."""
    stems: dict[str, str] = {}
    by_stem: dict[Path, list[Path]] = {}
    for path in move.source.files(*folders):
        by_stem.setdefault(path.with_suffix(""), []).append(path)
    for paths in by_stem.values():
        move.work.report(f"Importing {kind.title.lower()}")
        main = _first(paths, kind.suffixes)
        picture = _first(paths, _PICTURES) if kind.has_pictures and main else None
        for path in paths:
            if path not in (main, picture):
                why = (
                    "A file of the same name came instead." if main else "It is of no kind that is read here."
                )
                move.report.leave(move.source.name_of(path), why)
        if main:
            with move.report.trying(move.source.name_of(main)):
                stems.setdefault(main.stem, copy(move, kind, main, picture))
    return stems


def copy(move: Move, kind: Kind, path: Path, picture: Path | None = None, origin: Path | None = None) -> str:
    """Returns its stem here. `origin` is the file from which `path` was made, if it is not textgen's own."""
    content, report = read_file(path), move.report
    as_it_is = digest(kind.title, path.stem, content)
    where_it_is = digest(kind.title, path.stem, str((origin or path).resolve()))
    if stem := move.ledger.get(as_it_is):
        report.add_earlier(kind.title)
        return stem
    meaning = kind.meaning(path)
    name = move.source.name_of(origin or path)
    rivals = list(_named(kind, path.stem))
    if twin := next((each for each in rivals if _means(kind, each, meaning)), None):
        stem = twin.stem
        report.add_earlier(kind.title)
    elif stem := move.ledger.get(where_it_is):
        report.leave(name, "It has changed in textgen since it was imported. The copy here stays as it is.")
        return stem
    else:
        is_taken = rivals or is_automatic(path.stem)
        stem = free_name(kind.folder, f"{path.stem} (textgen)" if is_taken else path.stem)
        write_atomically(kind.folder / f"{checked_name(stem)}{path.suffix.lower()}", content)
        report.add(kind.title, stem)
        if is_taken:
            report.remark(name, "The name was taken here, so “(textgen)” was added to it.")
        if picture:
            with report.trying(move.source.name_of(picture)):
                write_atomically(kind.folder / f"{stem}{AVATAR}", shrink(read_file(picture), STORED_PIXELS))
        if kind.meaning is _samplers and (ignored := preset_file.read_preset(stem, path).ignored):
            report.remark(name, f"Plimsoll has no option {', '.join(ignored)}.")
    move.ledger.add(as_it_is, where_it_is, value=stem)
    return stem


def _speakers(title: str, folder: Path, parse: Callable[[Mapping[str, Any]], object]) -> Kind:
    return Kind(title, folder, _SPEAKERS, lambda path: parse(read_fields(read_file(path))), has_pictures=True)


def _samplers(path: Path) -> object:
    return preset_file.read_preset(path.stem, path).values


def _first(paths: Sequence[Path], suffixes: Sequence[str]) -> Path | None:
    return next((path for suffix in suffixes for path in paths if path.suffix.lower() == suffix), None)


def _named(kind: Kind, stem: str) -> Iterable[Path]:
    files = (path for folder in (kind.folder, kind.shipped) if folder for path in sorted(folder.glob("*")))
    return (path for path in files if path.stem.casefold() == stem.casefold())


def _means(kind: Kind, path: Path, meaning: object) -> bool:
    with contextlib.suppress(PlimsollError):
        return path.suffix.lower() in kind.suffixes and kind.meaning(path) == meaning
    return False
