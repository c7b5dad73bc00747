"""`export-chats`: every chat, on standard output."""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from plimsoll.core.folders import Folders

HELP = "Print every chat as JSON, which the page can import, or as Markdown."
_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("json", "markdown"), default="json", help="JSON by default.")


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.chats import archive

    records = _records(folders)
    if arguments.format == "markdown":
        sys.stdout.writelines(archive.as_markdown(records))
    else:
        sys.stdout.writelines(archive.as_json(records, ascii_only=sys.stdout.encoding.lower() != "utf-8"))
    return 0


def _records(folders: Folders) -> Iterator[dict[str, Any]]:
    """Changes nothing, so it is safe beside a running Plimsoll."""
    from plimsoll.chats import archive
    from plimsoll.chats.database import Database
    from plimsoll.chats.store import ChatStore

    if _is_absent(folders.database):
        _log.warning(
            "There is no chat store in %s, so nothing is exported. "
            "If your chats are in another data folder, name it with --user-data-dir.",
            folders.data,
        )
        return
    with closing(Database(folders.database, read_only=True)) as database:
        yield from archive.records_of(ChatStore(database))


def _is_absent(path: Path) -> bool:
    try:
        return not path.exists()
    except OSError:  # as in another user's folder; opening it will say so
        return False
