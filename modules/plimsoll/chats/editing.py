"""Editing a message without asking for a reply, where extensions change what the user sends."""

from dataclasses import replace

from plimsoll.chats.display import awaiting_change, shown_text
from plimsoll.chats.message import Message
from plimsoll.chats.service import Chats
from plimsoll.plugins.extensions import Extensions


def edit_message(chats: Chats, extensions: Extensions, chat_id: str, message_id: int, text: str) -> None:
    """A user's message then passes `change_input` before a model next reads it."""
    old = _users_version(chats, chat_id, message_id)
    if old and old.id == message_id and text == shown_text(old):
        return  # the editor holds what is shown, and was saved as it was
    chats.edit(chat_id, message_id, text)
    new = _users_version(chats, chat_id, message_id)
    if new and new.id != message_id and extensions.having("change_input"):
        chats.revise(chat_id, replace(new, extras=awaiting_change(new.extras)))


def _users_version(chats: Chats, chat_id: str, message_id: int) -> Message | None:
    """The version of it that is on show, if it is the user's."""
    branch = chats.messages(chat_id, 1, since=message_id)
    return next((each for each in branch if each.role == "user" and message_id in each.versions), None)
