"""Giving a new reply a neighbour, for the chat's second model to write."""

from dataclasses import replace

from plimsoll.chats.comparing.columns import column_of, in_column, new_pair
from plimsoll.chats.replies import Draft
from plimsoll.chats.store import StoredChat
from plimsoll.core.text import whole_characters
from plimsoll.engine.backend import Backend


def add_second_draft(chat: StoredChat, first: Draft, backend: Backend) -> Draft | None:
    """None if the chat has no second model, or this is one column being written again."""
    if column_of(first.message) or not (name := chat.setup().second_model):
        return None
    reply, (own, other) = first.message, new_pair(name)
    first.message = in_column(replace(reply, model=whole_characters(backend.status().name)), own)
    chat.set_extras(reply.id, dict(first.message.extras))
    second = chat.add(reply.parent_id, in_column(replace(reply, model=name), other))
    chat.select(reply.id)
    first.fallback = second.id
    return Draft(first.store, first.chat_id, second)
