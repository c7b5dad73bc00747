"""Writing files so that a crash leaves the old one whole."""

import os
import tempfile
from pathlib import Path

from plimsoll.core.errors import PlimsollError


def write_atomically(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        sibling = Path(name)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(handle)
            sibling.replace(path)
        finally:
            sibling.unlink(missing_ok=True)
    except OSError as error:
        raise PlimsollError(
            f"Could not save {path}: {error.strerror}. Check the folder's permissions and the disk's room."
        ) from error
