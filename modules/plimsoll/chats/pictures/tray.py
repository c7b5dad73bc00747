"""Pictures that are attached to a message which has not been sent yet."""

import secrets
import threading
from collections.abc import Iterable

from plimsoll.chats.pictures.stored import NamedPicture
from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import MIB

_PREFIX = "picture-"
_MOST_BYTES = 256 * MIB


def is_for_a_picture(ticket: object) -> bool:
    return isinstance(ticket, str) and ticket.startswith(_PREFIX)


class PictureTray:
    """Only in memory, since the message may be for a temporary chat. When it is full the oldest leave."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[str, NamedPicture] = {}

    def put(self, picture: NamedPicture) -> str:
        ticket = _PREFIX + secrets.token_hex(12)
        with self._lock:
            self._held[ticket] = picture
            while sum(len(each.picture.data) for each in self._held.values()) > _MOST_BYTES:
                del self._held[next(iter(self._held))]
        return ticket

    def holds(self, ticket: str) -> bool:
        return ticket in self._held

    def get(self, ticket: str) -> NamedPicture:
        if picture := self._held.get(ticket):
            return picture
        raise PlimsollError("Plimsoll no longer holds this picture. Attach it again.")

    def among(self, tickets: Iterable[str]) -> list[NamedPicture]:
        """The other tickets are for documents."""
        return [self.get(each) for each in tickets if is_for_a_picture(each)]

    def remove(self, ticket: str) -> None:
        with self._lock:
            self._held.pop(ticket, None)
