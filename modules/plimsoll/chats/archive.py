"""Chats as files: JSON, which holds everything and can be imported, and Markdown, for reading."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

import pydantic

from plimsoll.chats.functions.export import reply_as_markdown
from plimsoll.chats.message import Message, Role
from plimsoll.chats.pictures.stored import Key, as_sent_pictures
from plimsoll.chats.setup import ChatSetup
from plimsoll.chats.store import ChatStore, NoSuchChat, StoredChat
from plimsoll.chats.text import checked_title, title_from
from plimsoll.core.errors import BadInput, PlimsollError
from plimsoll.core.events import FinishReason, Usage
from plimsoll.core.long_json import parse_json
from plimsoll.core.picture import Picture
from plimsoll.core.picture_files import read_data_url
from plimsoll.core.text import whole_characters

Record = dict[str, Any]
_Newest = Callable[[str, Message], Message]  # from a chat's id and a message as it is stored
_Time = Annotated[float, pydantic.Field(ge=0, le=10**11)]
_SPEAKERS = {"system": "System", "user": "You", "assistant": "Assistant"}
_MARKUP = re.compile(r"[][\\<`\s]")
_EXPECTED = "Choose a JSON file that Plimsoll exported."


class _Message(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(defer_build=True)

    role: Role
    content: str
    reasoning: str = ""
    model: str | None = None
    preset: str | None = None
    seed: int | None = None
    usage: Usage | None = None
    finish_reason: FinishReason | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()
    pinned: bool = False
    edited: bool = False
    extras: dict[str, Any] = {}

    def as_message(self) -> Message:
        facts = {name: getattr(self, name) for name in _Message.model_fields}
        return Message(0, state="failed" if self.error else "done", **facts)


class _Node(_Message):
    parent: int | None = None  # its place in the list
    selected: bool = False


class _Chat(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(defer_build=True)

    title: str = ""
    messages: list[_Message]  # the selected branch
    id: str = ""
    created_at: _Time | None = None
    updated_at: _Time | None = None
    pinned: bool = False
    setup: ChatSetup = pydantic.Field(default_factory=ChatSetup)
    files: dict[str, str] = {}
    pictures: dict[Key, str] = {}  # data: URLs
    tree: list[_Node] = []  # every branch, where there are several


@dataclass
class Imported:
    chat_ids: list[str] = field(default_factory=list)
    already_here: int = 0
    problems: list[str] = field(default_factory=list)


def records_of(store: ChatStore, newest: _Newest = lambda _, stored: stored) -> Iterator[Record]:
    for summary in store.summaries():
        try:
            with store.reading(summary.id) as chat:
                record = record_of(chat, newest)
        except NoSuchChat:  # deleted meanwhile
            continue
        yield record


def record_of(chat: StoredChat, newest: _Newest) -> Record:
    def entry(stored: Message) -> Record:
        facts = _Message.model_validate(newest(chat.chat_id, stored), from_attributes=True)
        return facts.model_dump(mode="json", exclude_defaults=True)

    branch, nodes = chat.path(chat.leaf_id), chat.everything()
    record: Record = {"title": chat.row["title"], "messages": [entry(message) for message in branch]}
    record |= {name: chat.row[name] for name in ("id", "created_at", "updated_at")}
    record |= {"pinned": bool(chat.row["pinned"]), "setup": json.loads(chat.row["setup"])}
    if files := chat.files():
        record["files"] = files
    if pictures := chat.pictures_in(message for message, _ in nodes):
        record["pictures"] = {key: picture.data_url for key, picture in pictures.items()}
    if len(nodes) > len(branch):
        places: dict[int | None, int] = {message.id: place for place, (message, _) in enumerate(nodes)}
        record["tree"] = [
            entry(message) | {"parent": places.get(message.parent_id), "selected": selected}
            for message, selected in nodes
        ]
    return record


def as_json(records: Iterable[Record], ascii_only: bool = False) -> Iterator[str]:
    """In pieces, so that thousands of chats need not be in memory at once."""
    any_yet = False
    for record in records:
        yield (",\n" if any_yet else "[\n") + json.dumps(record, indent=2, ensure_ascii=ascii_only)
        any_yet = True
    yield "\n]\n" if any_yet else "[]\n"


def as_markdown(records: Iterable[Record]) -> Iterator[str]:
    for record in records:
        yield f"# {record['title'] or 'New chat'}\n\n"
        if system_prompt := record["setup"].get("system_prompt"):
            yield f"## System\n\n{system_prompt}\n\n"
        pictures, shown = record.get("pictures", {}), {}
        for message in record["messages"]:
            model = f" ({message['model']})" if "model" in message else ""
            yield f"## {_SPEAKERS[message['role']]}{model}\n\n"
            if reasoning := message.get("reasoning"):
                yield f"<details><summary>Reasoning</summary>\n\n{reasoning}\n\n</details>\n\n"
            for each in as_sent_pictures(message.get("extras", {}).get("pictures")):
                if each.key in pictures:
                    shown[each.key] = pictures[each.key]
                    yield f"![{_MARKUP.sub(' ', each.name)}][{each.key}]\n\n"
            yield f"{reply_as_markdown(message['content'], message.get('extras', {}))}\n\n"
        yield from (f"[{key}]: {url}\n\n" for key, url in shown.items())  # last, out of the reader's way


def import_into(store: ChatStore, content: bytes) -> Imported:
    """Adds chats and changes none. One that cannot be read is named and skipped."""
    imported = Imported()
    for number, entry in enumerate(_entries(content), 1):
        try:
            if isinstance(entry, dict) and entry.keys() & {"internal", "data_visible"}:
                raise ValueError("it is one of textgen's logs. Use Import from textgen, on the Model tab")
            chat = _Chat.model_validate(entry)
            if _is_here(store, chat):
                imported.already_here += 1
            else:
                pictures = _readable_pictures(chat, f"A picture of chat {number}", imported.problems)
                imported.chat_ids.append(_add(store, chat, pictures))
        except ValueError as error:
            title = entry.get("title") if isinstance(entry, dict) else None
            name = f"Chat {number}" + (f" ({title_from(title)})" if isinstance(title, str) else "")
            reason = _first_fault(error) if isinstance(error, pydantic.ValidationError) else error
            imported.problems.append(f"{name} was skipped: {reason}.")
    return imported


def _first_fault(error: pydantic.ValidationError) -> str:
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: {fault['msg']}" if place else "it is not a chat"


def _entries(content: bytes) -> list[Any]:
    try:
        parsed = parse_json(content, parse_constant=lambda name: None)  # a page cannot read NaN
        entries = list(map(_with_whole_characters, parsed if isinstance(parsed, list) else [parsed]))
    except (ValueError, RecursionError) as error:
        raise PlimsollError(f"This file is not JSON that can be read ({error}). {_EXPECTED}") from error
    if not isinstance(parsed, dict | list):
        raise PlimsollError(f"This file holds no list of chats. {_EXPECTED}")
    return entries


def _with_whole_characters(entry: Any) -> Any:
    """JSON's escapes can spell half of one."""
    text = json.dumps(entry, ensure_ascii=False)
    return entry if (mended := whole_characters(text)) == text else json.loads(mended)


def _is_here(store: ChatStore, chat: _Chat) -> bool:
    with contextlib.suppress(NoSuchChat), store.reading(chat.id) as here:
        shown = [(message.role, message.content) for message in here.path(here.leaf_id)]
        same = shown == [(message.role, message.content) for message in chat.messages]
        return same and here.row["updated_at"] == chat.updated_at
    return False


def _readable_pictures(chat: _Chat, name: str, problems: list[str]) -> dict[str, Picture]:
    pictures = {}
    for key, url in chat.pictures.items():
        try:
            pictures[key] = read_data_url(url, name)
        except BadInput as error:
            problems.append(f"{error} The chat came without it.")
    return pictures


def _add(store: ChatStore, source: _Chat, pictures: dict[str, Picture]) -> str:
    opening = next((message.content for message in source.messages if message.role == "user"), "")
    with store.writing(None) as chat:
        chat.adopt_id(source.id)  # so that importing the file again adds nothing
        chat.rename(checked_title(source.title) if source.title.strip() else title_from(opening))
        times = source.model_dump(include={"created_at", "updated_at"}, exclude_none=True)
        chat.update(pinned=source.pinned, setup=source.setup.model_dump_json(), **times)
        chat.keep_files(source.files)
        chat.keep_pictures(pictures)
        if source.tree:
            _add_tree(chat, source.tree)
        else:
            chat.add_copies(None, (message.as_message() for message in source.messages))
    return chat.chat_id


def _add_tree(chat: StoredChat, nodes: list[_Node]) -> None:
    added: list[Message] = []
    for place, node in enumerate(nodes):
        if node.parent is not None and not 0 <= node.parent < place:
            raise ValueError(f"tree.{place} does not come after its parent")
        added.append(chat.add(None if node.parent is None else added[node.parent].id, node.as_message()))
    chat.prefer(message for message, node in zip(added, nodes, strict=True) if node.selected)
