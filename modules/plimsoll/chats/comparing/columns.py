"""Two siblings in the tree are shown side by side if their extras name the same pair."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import pydantic

from plimsoll.chats.message import Message
from plimsoll.chats.tree import Tree

_KEY = "column"


class Column(pydantic.BaseModel):
    """An edited or regenerated reply stays in its column."""

    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    pair: str
    side: Literal["first", "second"]
    model: str | None = None  # the second's name in the list; the first is whichever model is loaded
    host: str | None = None  # where its text went, if that left this computer


def new_pair(second_model: str) -> tuple[Column, Column]:
    pair = secrets.token_hex(8)
    return Column(pair=pair, side="first"), Column(pair=pair, side="second", model=second_model)


def column_of(message: Message) -> Column | None:
    """An imported chat's extras may hold anything."""
    if message.role != "assistant" or _KEY not in message.extras:
        return None
    try:
        return Column.model_validate(message.extras[_KEY])
    except pydantic.ValidationError:
        return None


def in_column(reply: Message, column: Column) -> Message:
    return replace(reply, extras={**reply.extras, _KEY: column.model_dump(exclude_none=True)})


def without_column(extras: Mapping[str, Any]) -> Mapping[str, Any]:
    return {name: value for name, value in extras.items() if name != _KEY}


def with_its_neighbour(chat: Tree, reply: Message) -> list[Message]:
    """It and the newest reply of the other column, if there is one, in their order on the page.

    Neither counts the other column among its versions.
    """
    if not (own := column_of(reply)):
        return [reply]
    mates = [(each, column_of(each)) for each in map(chat.get, reply.versions)]
    sides = {each.id: column.side for each, column in mates if column and column.pair == own.pair}
    opposite = [each for each, _ in mates if sides.get(each.id, own.side) != own.side]

    def alone(message: Message) -> Message:
        side = sides[message.id]
        return replace(message, versions=tuple(it for it in reply.versions if sides.get(it, side) == side))

    return sorted(map(alone, [reply, *opposite[-1:]]), key=lambda each: sides[each.id] == "second")
