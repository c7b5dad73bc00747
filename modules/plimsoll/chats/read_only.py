"""Opening an SQLite file to read it, with all that its write-ahead log holds, even on a full disk."""

import contextlib
import sqlite3
from pathlib import Path

_CANNOT_WRITE = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)


def connect_to_read(path: Path) -> sqlite3.Connection:
    """Even a reader usually writes the log's index, the file that ends in -shm. Nothing is copied."""
    path = path.resolve()  # SQLite keeps the other two beside a link's target
    log, index = (path.with_name(f"{path.name}-{ending}") for ending in ("wal", "shm"))
    try:
        # With rw, closing removes the two files that opening made. It would also move a log into the file.
        return _connect(path, "mode=ro" if log.exists() else "mode=rw")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF not in _CANNOT_WRITE:
            raise
    if log.exists() and index.exists():
        return _connect(path, "mode=ro&readonly_shm=1")
    # A program that has it open has both of those files, so there is none whose locks must be heeded.
    if log.exists() and log.stat().st_size:
        return _connect(path, "mode=ro&vfs=unix-none", locking="EXCLUSIVE")  # its index is then in memory
    return _connect(path, "mode=ro&immutable=1")


def _connect(path: Path, how: str, locking: str = "NORMAL") -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.as_uri()}?{how}", uri=True, isolation_level=None, check_same_thread=False
    )
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(connection.close)
        connection.execute(f"PRAGMA locking_mode = {locking}")
        connection.execute("PRAGMA query_only = ON")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()  # only this opens the files
        on_failure.pop_all()
    return connection
