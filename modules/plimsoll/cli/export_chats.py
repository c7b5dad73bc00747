"""`export-chats`: every chat, on standard output."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from plimsoll.core.folders import Folders

HELP = "Print every chat as JSON, which the page can import, or as Markdown."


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

    if folders.database.exists():
        with closing(Database(folders.database)) as database:
            yield from archive.records_of(ChatStore(database))
