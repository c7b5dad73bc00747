"""How a chat holds documents: a few facts in a message's extras, and the text among the chat's files."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import pydantic

from plimsoll.chats.message import Message
from plimsoll.core.errors import PlimsollError
from plimsoll.documents.document import Document

ReadFile = Callable[[str], str | None]
_Kind = TypeVar("_Kind")
_DOCUMENT = "document/"


@dataclass(frozen=True)
class Attachment:
    key: str  # of its file in the chat
    name: str
    characters: int
    pages: int = 0
    notices: tuple[str, ...] = ()
    pasted: bool = False


_ATTACHMENTS = pydantic.TypeAdapter(tuple[Attachment, ...])


def pack(document: Document, pasted: bool = False) -> tuple[Attachment, str]:
    """With the file to keep under its key."""
    file = as_json(document)
    key = _DOCUMENT + hashlib.sha256(file.encode()).hexdigest()[:32]
    size, pages = len(document.text), len(document.page_starts)
    return Attachment(key, document.name, size, pages, document.notices, pasted), file


def unpack(attachment: Attachment, read_file: ReadFile) -> Document:
    if document := from_json(Document, read_file(attachment.key)):
        return document
    raise PlimsollError(f"The text of {attachment.name} is not in this chat. Attach it again.")


def documents_among(files: Mapping[str, str]) -> Iterator[Document]:
    return filter(
        None, (from_json(Document, file) for key, file in files.items() if key.startswith(_DOCUMENT))
    )


def attachments_of(message: Message) -> tuple[Attachment, ...]:
    return as_attachments(message.extras.get("attachments"))


def as_attachments(value: object) -> tuple[Attachment, ...]:
    """An imported chat's extras may hold anything."""
    try:
        return _ATTACHMENTS.validate_python(value) if value else ()
    except pydantic.ValidationError:
        return ()


def as_plain(value: object) -> Any:
    """In JSON's types."""
    return pydantic.TypeAdapter(type(value)).dump_python(value, mode="json")


def as_json(value: object) -> str:
    return pydantic.TypeAdapter(type(value)).dump_json(value).decode()


def from_json(kind: type[_Kind], file: str | None) -> _Kind | None:
    try:
        return pydantic.TypeAdapter(kind).validate_json(file) if file else None
    except pydantic.ValidationError:
        return None
