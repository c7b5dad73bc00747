"""Which extensions there are. Nothing here runs any of their code."""

import ast
import contextlib
import importlib.metadata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

ENTRY_POINTS = "plimsoll.extensions"
OWN_FILE = "extension.py"
TEXTGEN_FILE = "script.py"


@dataclass(frozen=True)
class Found:
    name: str
    source: str  # in words
    description: str = ""
    folder: Path | None = None
    entry_point: importlib.metadata.EntryPoint | None = None
    is_textgen: bool = False


def find_extensions(folders: Mapping[str, Path]) -> dict[str, Found]:
    """`folders` are by their source's name. Of two with one name, the earlier hides the later."""
    found: dict[str, Found] = {}
    for source, parent in folders.items():
        for folder in sorted(parent.glob("[!.]*/"), key=lambda path: path.name.casefold()):
            if each := _in_folder(folder, source):
                found.setdefault(each.name, each)
    for point in importlib.metadata.entry_points(group=ENTRY_POINTS):
        summary = point.dist.metadata.json.get("summary", "") if point.dist else ""
        found.setdefault(point.name, Found(point.name, "Installed", str(summary), entry_point=point))
    return found


def misplaced(parent: Path) -> list[str]:
    """A line for each thing in `parent` that looks meant as an extension, and is none as it stands."""
    lines = []
    for path in sorted(parent.glob("[!._]*")):
        with contextlib.suppress(OSError):
            if path.suffix == ".py" and path.is_file():
                lines.append(f"{path.name} needs a folder of its own. Move it to {path.stem}/{OWN_FILE}.")
            elif path.is_dir() and not _main_file(path):
                if inner := next(filter(_main_file, sorted(path.glob("*/"))), None):
                    lines.append(f"{path.name}/{inner.name} lies one folder too deep. Move it up.")
                elif any(path.glob("*.py")):
                    lines.append(f"The folder “{path.name}” has no {OWN_FILE}. Give its main file that name.")
    return lines


def _main_file(folder: Path) -> str | None:
    try:
        return next((name for name in (OWN_FILE, TEXTGEN_FILE) if (folder / name).is_file()), None)
    except OSError:
        return None


def _in_folder(folder: Path, source: str) -> Found | None:
    if not (main := _main_file(folder)):
        return None
    return Found(folder.name, source, _description(folder / main), folder, is_textgen=main == TEXTGEN_FILE)


def _description(path: Path) -> str:
    try:
        text = ast.get_docstring(ast.parse(path.read_bytes())) or ""
    except (OSError, SyntaxError, ValueError, RecursionError):
        return ""  # switching it on will say what is wrong
    return " ".join(text.partition("\n\n")[0].split())
