"""A file of prompts that arrives as bytes, under a name that a browser chose."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation

LARGEST_UPLOAD_BYTES = 10_000_000  # in base64 it still fits one frame of the page's socket
_UNFIT_FOR_A_NAME = re.compile(r"[/\\\x00-\x1f\x7f\ud800-\udfff]")
_LONGEST_STEM = 50  # characters, of up to four bytes each
_LONGEST_SUFFIX = 10


@contextmanager
def received(name: str, data: bytes) -> Iterator[Path]:
    """The file, for as long as the block lasts. Its name keeps the ending that tells the format."""
    if len(data) > LARGEST_UPLOAD_BYTES:
        raise PlimsollError(
            f"{name} is over {LARGEST_UPLOAD_BYTES // 10**6} MB. "
            f"Split it, or run it with `{Installation.locate().command('batch')}`."
        )
    plain = Path(_UNFIT_FOR_A_NAME.sub("_", name).strip(". ") or "prompts")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, plain.stem[:_LONGEST_STEM] + plain.suffix[:_LONGEST_SUFFIX])
        try:
            path.write_bytes(data)
        except OSError as error:
            raise PlimsollError(f"Could not take in {name}: {error.strerror}.") from None
        yield path
