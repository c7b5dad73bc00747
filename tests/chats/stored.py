"""Chats that are there before a test begins."""

import itertools
import json


def as_export(*contents, **facts):
    """The user speaks first, and then each in turn. A content may be a whole message."""
    roles = itertools.cycle(["user", "assistant"])
    messages = [
        {"role": next(roles)} | ({"content": each} if isinstance(each, str) else each) for each in contents
    ]
    return json.dumps({"messages": messages, **facts}).encode()


def store_chat(chats, *contents, **facts):
    return chats.import_json(as_export(*contents, **facts)).chat_ids[0]


def texts(chats, chat_id):
    return [message.content for message in chats.messages(chat_id)]


def ids(chats, chat_id):
    return [message.id for message in chats.messages(chat_id)]
