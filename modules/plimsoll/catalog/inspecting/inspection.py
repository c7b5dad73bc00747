"""What looking at a model's files yields, and the faults that files of every format can have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from plimsoll.core.model import ModelFacts
from plimsoll.core.units import format_bytes
from plimsoll.core.wording import some_of


@dataclass(frozen=True)
class Inspection:
    facts: ModelFacts
    listed: bool = True  # False for what is neither a language model nor an embedding model
    incomplete: bool = False  # a file is missing or cut off


class Unusable(Exception):
    """Its message is the model's `problem`."""


class Incomplete(Unusable):
    """As an interrupted download leaves it."""


def not_a_language_model(facts: ModelFacts, what: str) -> Inspection:
    problem = f"This is {what}, not a model that writes text. Choose a language model."
    return Inspection(replace(facts, problem=problem), listed=False)


def read_opening(path: Path, count: int = 64) -> bytes:
    """A file's first bytes, unless they show that it is only a stand-in for the real one."""
    if path.exists() and not path.is_file():
        raise Unusable(f"{path.name} is not an ordinary file.")
    with path.open("rb") as file:
        opening = file.read(count)
    if not opening:
        raise Unusable(f"{path.name} is empty. Download it again.")
    if opening.startswith(b"version https://git-lfs"):
        raise Unusable(f"{path.name} is a Git LFS pointer, not the file. Run `git lfs pull` in its folder.")
    if opening.lstrip().lower().startswith((b"<!doctype", b"<html")):
        raise Unusable(f"{path.name} is a web page, not the file. Fetch it with the page's download link.")
    return opening


def require_present(files: Sequence[Path]) -> None:
    for file in files:
        if file.is_symlink() and not file.exists():
            raise Incomplete(
                f"{file.name} is a link to {file.readlink()}, which is not there. Is its disk connected?"
            )
    if missing := [file.name for file in files if not file.exists()]:
        names = some_of(missing, 5)
        raise Incomplete(f"Missing from {files[0].parent}: {names}. Download the model again to complete it.")


def require_size(path: Path, whole_size: int) -> None:
    if (size := path.stat().st_size) < whole_size:
        raise Incomplete(
            f"{path.name} is cut off: it has {format_bytes(size)} and lacks {whole_size - size:,} bytes. "
            "Wait if it is still being copied; otherwise download it again."
        )


def describe_fault(error: Unusable | OSError, path: Path) -> str:
    if isinstance(error, Unusable):
        return str(error)
    return f"Could not read {error.filename or path}: {error.strerror}."


def faulty(facts: ModelFacts, error: Unusable | OSError) -> Inspection:
    problem = describe_fault(error, facts.path)
    return Inspection(
        replace(facts, problem=problem), incomplete=isinstance(error, Incomplete | FileNotFoundError)
    )


def positive(value: object) -> int | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and value > 0 else None
