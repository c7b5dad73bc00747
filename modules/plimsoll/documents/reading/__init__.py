"""Files in, Documents out: text in any common encoding, source code, CSV, HTML, PDF and DOCX."""

from collections.abc import Callable
from pathlib import Path

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.reading.apart import read_apart
from plimsoll.documents.reading.cleaning import clean_name, clean_text
from plimsoll.documents.reading.decoding import decode
from plimsoll.documents.reading.formats import format_of
from plimsoll.documents.reading.limits import (
    MAX_FILE_BYTES,
    check_characters,
    check_file_size,
    check_text_size,
)

__all__ = ["MAX_FILE_BYTES", "OtherReaders", "read_document", "read_file", "read_pasted"]

# From a name and bytes to a document, or to None for a file that is left to us.
OtherReaders = Callable[[str, bytes, Work], Document | None]


def read_document(
    name: str,
    data: bytes,
    encoding: str | None = None,
    work: Work | None = None,
    others: OtherReaders | None = None,
) -> Document:
    """Raises a PlimsollError that names the file. `encoding` is the user's word on a text file's."""
    name = clean_name(name)
    check_file_size(name, len(data))
    if not data:
        raise PlimsollError(f"{name} is empty.")
    if others and (document := others(name, data, work or Work())):
        return _checked(document)
    kind = format_of(name, data)
    if kind == "text":
        check_text_size(name, len(data))
        text, notices = decode(name, data, encoding)
        document = Document(name, clean_text(text), notices=notices)
    else:
        document = read_apart(kind, name, data, encoding, work or Work())
    return _checked(document)


def read_file(
    path: Path, encoding: str | None = None, work: Work | None = None, others: OtherReaders | None = None
) -> Document:
    try:
        check_file_size(path.name, path.stat().st_size)
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise PlimsollError(f"Could not read {path}: {error.strerror}.") from None
    return read_document(path.name, data, encoding, work, others)


def read_pasted(name: str, text: str) -> Document:
    return _checked(Document(clean_name(name), clean_text(text)))


def _checked(document: Document) -> Document:
    check_characters(document.name, len(document.text))
    if not document.text.strip():
        raise PlimsollError(f"{document.name} has no text in it.")
    return document
