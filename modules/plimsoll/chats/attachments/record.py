"""What a reply keeps of how it read its documents.

Its extras have what the page always shows, under "reading". They are sent and saved often, so the parts and
their notes, of which a book has hundreds, are files of the chat.
"""

import itertools
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from plimsoll.chats.attachments.stored import Attachment, ReadFile, as_json, as_plain, from_json
from plimsoll.chats.message import Message
from plimsoll.core.errors import PlimsollError
from plimsoll.documents.results import Answer, Notes
from plimsoll.documents.task import Passage

_NOT_KEPT = "What was read for this reply is no longer in the chat. Regenerate it."


@dataclass(frozen=True)
class Outline:
    instruction: str
    documents: tuple[Attachment, ...]
    passages: tuple[Passage, ...]


def reading_of(message: Message) -> Mapping[str, Any]:
    reading = message.extras.get("reading")
    return reading if isinstance(reading, dict) else {}


class Recorder:
    """Each method gives the reply's extras as they now are."""

    def __init__(self, keep_file: Callable[[str, str], None], **facts: object) -> None:
        self._keep_file = keep_file
        self._id = secrets.token_hex(8)
        self._noted = 0
        self._facts = {"id": self._id, **facts}

    @property
    def extras(self) -> dict[str, Any]:
        return {"reading": self._facts}

    def begin(self, outline: Outline, **facts: object) -> dict[str, Any]:
        self._keep_file(f"reading/{self._id}", as_json(outline))
        documents = list(map(as_plain, outline.documents))
        return self._update(documents=documents, total=len(outline.passages), noted=0, **facts)

    def add(self, notes: Notes) -> dict[str, Any]:
        """In the order in which they come, which with batching is not that of the parts."""
        self._keep_file(f"reading/{self._id}/{self._noted}", as_json(notes))
        self._noted += 1
        return self._update(noted=self._noted)

    def finish(self, answer: Answer) -> dict[str, Any]:
        self._keep_file(f"reading/{self._id}/answer", as_json(answer))
        citations = [{"number": each.number, **as_plain(each.passage)} for each in answer.citations]
        return self._update(citations=citations, finished=True)

    def _update(self, **facts: object) -> dict[str, Any]:
        self._facts = {**self._facts, **facts}
        return self.extras


class Record:
    def __init__(self, read_file: ReadFile, reading_id: str) -> None:
        self._read_file = read_file
        self._id = reading_id

    def outline(self) -> Outline:
        if outline := from_json(Outline, self._read("")):
            return outline
        raise PlimsollError(_NOT_KEPT)

    def notes(self, skip: int = 0) -> Sequence[Notes]:
        found = (from_json(Notes, self._read(f"/{index}")) for index in itertools.count(skip))
        return list(filter(None, itertools.takewhile(bool, found)))

    def answer(self) -> Answer:
        if answer := from_json(Answer, self._read("/answer")):
            return answer
        raise PlimsollError(_NOT_KEPT)

    def _read(self, suffix: str) -> str | None:
        return self._read_file(f"reading/{self._id}{suffix}")
