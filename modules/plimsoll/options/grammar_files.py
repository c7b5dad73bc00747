"""The grammars that the user keeps as files."""

from pathlib import Path

from plimsoll.core.errors import PlimsollError
from plimsoll.core.text import whole_characters
from plimsoll.options.structure import StructureOptions

SUFFIXES = (".gbnf", ".lark")


class GrammarFiles:
    def __init__(self, data_folder: Path) -> None:
        self.folder = data_folder / "grammars"

    def names(self) -> list[str]:
        return list(self._paths())

    def read(self, name: str) -> str:
        """`name` is only ever compared with those listed, so it cannot lead out of the folder."""
        if not (path := self._paths().get(name)):
            raise PlimsollError(f"{name} is no longer in {self.folder}.")
        return read_grammar(path)

    def _paths(self) -> dict[str, Path]:
        found = (path for path in self.folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
        return {
            whole_characters(path.name): path for path in sorted(found, key=lambda it: it.name.casefold())
        }


def read_grammar(path: Path) -> str:
    """One that can be enforced. A failure's message names the file."""
    try:
        if not (source := path.read_text(encoding="utf-8-sig")).strip():
            raise PlimsollError("It is empty.")
        return StructureOptions().updated({"grammar": source}).grammar
    except OSError as error:
        raise PlimsollError(f"Could not read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise PlimsollError(f"{path} is not text in UTF-8. Save it as UTF-8.") from None
    except PlimsollError as error:
        raise PlimsollError(f"{path.name} cannot be used. {error}") from None
