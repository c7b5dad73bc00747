"""One server for a data folder: a second would take the first one's running replies for crashed ones."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from plimsoll.core.errors import PlimsollError


@contextlib.contextmanager
def sole_copy(data: Path) -> Iterator[None]:
    """The system lets go of the lock however the process ends."""
    try:
        data.mkdir(parents=True, exist_ok=True)
        file = (data / "running.lock").open("a+", errors="replace")
    except OSError as error:
        raise PlimsollError(
            f"Could not write to the data folder {data}: {error.strerror}. "
            "Make it writable, or choose another with --user-data-dir."
        ) from None
    try:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.seek(0)
            which = f" (process {pid})" if (pid := file.read(20)).isdecimal() else ""
            raise PlimsollError(
                f"Plimsoll is already running on the data folder {data}{which}. "
                "Use that one, stop it, or give this one a folder of its own with --user-data-dir."
            ) from None
        except OSError:
            pass  # some network disks have no locks
        with contextlib.suppress(OSError):  # the lock holds without it, as on a full disk
            os.ftruncate(file.fileno(), 0)
            os.write(file.fileno(), str(os.getpid()).encode())
        yield
    finally:
        file.close()
