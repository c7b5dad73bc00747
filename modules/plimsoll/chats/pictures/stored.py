"""How a chat holds pictures: a few facts in a message's extras, and the pixels in a table of their own."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import pydantic

from plimsoll.chats.message import Message
from plimsoll.core.picture import Picture

# A picture keeps its key through an export and an import, which encodes it anew.
Key = Annotated[str, pydantic.Field(pattern="^[0-9a-f]{32}$")]


@dataclass(frozen=True)
class NamedPicture:
    name: str
    picture: Picture

    @property
    def key(self) -> str:
        return self.picture.digest[:32]


@dataclass(frozen=True)
class SentPicture:
    key: Key
    name: str
    width: int
    height: int


_SENT = pydantic.TypeAdapter(tuple[SentPicture, ...])


def picture_extras(pictures: Sequence[NamedPicture]) -> dict[str, Any]:
    sent = [SentPicture(each.key, each.name, each.picture.width, each.picture.height) for each in pictures]
    return {"pictures": list(map(asdict, sent))} if sent else {}


def pictures_of(message: Message) -> tuple[SentPicture, ...]:
    return as_sent_pictures(message.extras.get("pictures"))


def as_sent_pictures(value: object) -> tuple[SentPicture, ...]:
    """An imported chat's extras may hold anything."""
    try:
        return _SENT.validate_python(value) if value else ()
    except pydantic.ValidationError:
        return ()
