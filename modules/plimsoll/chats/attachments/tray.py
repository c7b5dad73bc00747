"""Documents that are attached to a message which has not been sent yet."""

import secrets
import threading
from dataclasses import dataclass

from plimsoll.core.errors import PlimsollError
from plimsoll.documents.document import Document
from plimsoll.documents.reading import OtherReaders
from plimsoll.documents.reading.limits import MAX_CHARACTERS

_MOST_CHARACTERS = 3 * MAX_CHARACTERS
GONE = "Plimsoll no longer holds this attachment. Attach it again."


@dataclass(frozen=True)
class Pending:
    document: Document
    pasted: bool


class Tray:
    """Only in memory, since the message may be for a temporary chat. When it is full the oldest leave."""

    def __init__(self, readers: OtherReaders | None = None) -> None:
        self.readers = readers  # for the files that are put on it
        self._lock = threading.Lock()
        self._held: dict[str, Pending] = {}

    def put(self, document: Document, pasted: bool) -> str:
        ticket = secrets.token_hex(12)
        with self._lock:
            self._held[ticket] = Pending(document, pasted)
            while sum(len(each.document.text) for each in self._held.values()) > _MOST_CHARACTERS:
                del self._held[next(iter(self._held))]
        return ticket

    def holds(self, ticket: str) -> bool:
        return ticket in self._held

    def get(self, ticket: object) -> Pending:
        if isinstance(ticket, str) and (pending := self._held.get(ticket)):
            return pending
        raise PlimsollError(GONE)

    def remove(self, ticket: str) -> None:
        with self._lock:
            self._held.pop(ticket, None)
