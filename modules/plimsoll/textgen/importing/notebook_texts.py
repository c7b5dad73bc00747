"""Text files that become documents of the Notebook, each once."""

import contextlib
import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from plimsoll.catalog.paths import printable, visible_children
from plimsoll.chats.database import Database
from plimsoll.chats.text import checked_text, checked_title
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.documents.reading.cleaning import clean_text
from plimsoll.documents.reading.decoding import decode
from plimsoll.notebook.store import NotebookStore
from plimsoll.notebook.writing import Writing
from plimsoll.textgen.importing.ledger import Ledger, digest, open_ledger
from plimsoll.textgen.importing.move import Move
from plimsoll.textgen.importing.source import read_file

_KIND = "Notebook texts"
_log = logging.getLogger(__name__)


def import_notebook_texts(move: Move) -> None:
    for path in move.source.files("prompts", "logs/notebook"):
        move.work.report("Importing notebook texts")
        with move.report.trying(move.source.name_of(path)):
            if (notices := _add(path, move.ledger, lambda: contextlib.nullcontext(move.database))) is None:
                move.report.add_earlier(_KIND)
                continue
            move.report.add(_KIND, path.stem)
            for notice in notices:
                move.report.remark(move.source.name_of(path), notice)


def take_dropped_prompts(folders: Folders) -> bool:
    """Those in the data folder's prompts/. Returns whether any was new."""
    paths = [Path(each) for each in visible_children(folders.data / "prompts") if _is_text(each.name)]
    any_new = False
    if paths:
        # While an import runs they wait for the next time.
        with contextlib.suppress(TimeoutError), open_ledger(folders.data, patience=0) as ledger:
            for path in paths:
                try:
                    notices = _add(path, ledger, lambda: contextlib.closing(Database(folders.database)))
                except PlimsollError as error:
                    _log.warning("%s is not in the Notebook. %s", path, error)
                    continue
                any_new |= notices is not None
                for notice in notices or ():
                    _log.warning("%s: %s", path, notice)
    return any_new


def _add(
    path: Path, ledger: Ledger, database: Callable[[], contextlib.AbstractContextManager[Database]]
) -> Iterable[str] | None:
    """Returns what was guessed about the file, or None if its text came earlier."""
    if not _is_text(path.name):
        raise PlimsollError("It is not a .txt file.")
    if not (content := read_file(path)).strip():
        raise PlimsollError("It is empty.")
    if (key := digest(_KIND, path.stem, content)) in ledger:
        return None
    text, notices = decode(printable(path.name), content)
    # An editor ends a file with a line break, which would change what the model writes next.
    writing = Writing(checked_text(clean_text(text).removesuffix("\n")))
    with database() as opened:
        NotebookStore(opened).create(writing, checked_title(path.stem) if path.stem.strip() else "")
    ledger.add(key)
    return notices


def _is_text(name: str) -> bool:
    return name.lower().endswith(".txt")
