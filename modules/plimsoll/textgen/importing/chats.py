"""Finding textgen's chat logs, and storing them."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from plimsoll.catalog.paths import is_folder
from plimsoll.chats.message import Message
from plimsoll.chats.pictures.stored import pictures_of
from plimsoll.chats.setup import ChatSetup
from plimsoll.chats.store import ChatStore, NoSuchChat, StoredChat
from plimsoll.chats.text import checked_title, title_from
from plimsoll.core.errors import PlimsollError
from plimsoll.textgen.importing.chat_log import ChatLog, documents_of, read_chat_log
from plimsoll.textgen.importing.ledger import digest
from plimsoll.textgen.importing.move import Move
from plimsoll.textgen.importing.source import below, read_file

_DEEPEST = 5  # textgen goes three deep, and a user may have sorted them further
_TIME = r"\d{8}-\d\d-?\d\d-?\d\d"
_LOOSE_NAME = re.compile(
    rf"persistent_(.+)|(?:history_)?(?:(.+)_)?(?:persistent|{_TIME})|exported_history", re.DOTALL
)
_NOBODY = ("instruct", "chat", "chat-instruct", "none")  # stand where a character's name would


class _Place(NamedTuple):
    """What a log's path says of it."""

    character: str | None
    title: str  # empty unless the user gave one
    started: float | None


def import_chats(move: Move, characters: Mapping[str, str], with_character: ChatSetup) -> None:
    """`characters` has their stems here, by their stems there."""
    logs = list(_logs(move))
    spoken_for = {move.ledger.get(_path_key(path)) for path, _ in logs}
    for done, (path, place) in enumerate(logs):
        move.work.report("Importing chats", done / len(logs))
        name = move.source.name_of(path)
        with move.report.trying(name):
            log = read_chat_log(read_file(path))
            setup = ChatSetup()
            if character := characters.get(place.character or ""):
                setup = with_character.updated({"character": character})
            elif place.character:
                log.remarks[f"Its character, {place.character}, did not come over. Choose one in Set-up."] = (
                    None
                )
            if _store(move, path, place, log, setup, spoken_for):
                for remark in log.remarks:
                    move.report.remark(name, remark)


def _logs(move: Move) -> Iterator[tuple[Path, _Place]]:
    for folder in move.source.existing("logs"):
        for path in below(folder, _DEEPEST):
            parts = path.relative_to(folder).parts
            if parts[0] == "notebook" or path.name == "chat_state.json" or is_folder(path):
                continue
            if path.suffix.lower() == ".json":
                yield path, _place(parts[:-1], path.stem)
            else:
                move.report.leave(move.source.name_of(path), "It is not a chat log.")


def _place(folders: tuple[str, ...], stem: str) -> _Place:
    started = None
    if found := re.search(f"{_TIME}$", stem):
        with contextlib.suppress(ValueError, OverflowError, OSError):
            started = datetime.strptime(found[0].replace("-", ""), "%Y%m%d%H%M%S").timestamp()
    if folders:
        character = folders[1] if folders[0] == "chat" and len(folders) > 1 else None
        return _Place(character, "" if re.fullmatch(_TIME, stem) else stem, started)
    loose = _LOOSE_NAME.fullmatch(stem)
    character = loose and (loose[1] or loose[2])
    return _Place(
        character if character and character.lower() not in _NOBODY else None, "" if loose else stem, started
    )


def _path_key(path: Path) -> str:
    return digest("Chat", str(path.resolve()))


def _store(
    move: Move, path: Path, place: _Place, log: ChatLog, setup: ChatSetup, spoken_for: set[str | None]
) -> bool:
    """Whether anything was new. `spoken_for` gathers the chats here that have a log in this folder."""
    if sum(len(turn.versions) for turn in log.turns) <= log.greets:
        raise PlimsollError("It is empty, or holds only a greeting.")
    said = [[_identity(message) for message, _ in turn.versions] for turn in log.turns]
    as_it_is = digest("Chats", place.character, said, *log.pictures)
    chat_id = _path_key(path)
    # An update of textgen moves or copies its logs, which keep their names and how they open.
    by_name = digest("Chat", move.source.name_of(path), [each[0] for each in said[: log.greets + 1]])
    known = move.ledger.get(chat_id) or move.ledger.get(by_name)
    if earlier := move.ledger.get(as_it_is):
        if not known and earlier in spoken_for:  # a copy, which may yet take its own course
            raise PlimsollError("Its messages came with another chat, of which it is a copy.")
        if new_keys := [key for key in (chat_id, by_name) if key not in move.ledger]:  # renamed or moved
            move.ledger.add(*new_keys, value=known or earlier)
        spoken_for.add(known or earlier)
        move.report.add_earlier("Chats")
        return False
    store = ChatStore(move.database)
    times = [time for turn in log.turns for _, time in turn.versions if time]
    updated = max(times, default=path.stat().st_mtime)
    try:
        with store.writing(known or chat_id) as chat:
            if is_new := _add_turns(chat, log):
                chat.update(updated_at=max(updated, chat.row["updated_at"]))
        title = chat.row["title"]
        log.remarks["It has gone on in textgen. The new messages were added to the chat here."] = None
    except NoSuchChat:
        if known:
            raise PlimsollError("It has gone on in textgen, but you have deleted it here.") from None
        title = checked_title(place.title) if place.title.strip() else _title(log)
        if log.examples:
            setup = setup.updated({"system_prompt": log.examples})
        with store.writing(None) as chat:
            chat.adopt_id(chat_id)  # so that it is found again even if the ledger is not written
            chat.rename(title)
            chat.update(setup=setup.model_dump_json(exclude_defaults=True), updated_at=updated)
            chat.update(created_at=min([place.started or updated, updated, *times]))
            is_new = _add_turns(chat, log)
    move.ledger.add(as_it_is, chat_id, by_name, value=chat.chat_id)
    spoken_for.add(chat.chat_id)
    move.report.chat_ids.append(chat.chat_id)
    if is_new:
        move.report.add("Chats", f"“{title}”")
    else:
        move.report.add_earlier("Chats")
    return is_new


def _add_turns(chat: StoredChat, log: ChatLog) -> bool:
    """Those that are not there yet, if any. A chat that has taken its own course here stays on it."""
    shown = chat.leaf_id
    # Of two equal versions, the selected one has the later messages.
    stored = sorted(chat.everything(), key=lambda pair: pair[1])
    here = {(message.parent_id, _identity(message)): message.id for message, _ in stored}
    extras = {message.id: message.extras for message, _ in stored}
    parent: int | None = None
    passed = {parent}
    for turn in log.turns:
        ids = []
        for message, time in turn.versions:
            if (message_id := here.get((parent, _identity(message)))) is None:
                message_id = chat.add(parent, message).id
                if time:
                    chat.backdate(message_id, time)
            elif pictures_of(message) and "pictures" not in extras[message_id]:  # it came when none could
                others = {key: value for key, value in extras[message_id].items() if key != "attachments"}
                chat.set_extras(message_id, {**others, **message.extras})
            ids.append(message_id)
        parent = ids[turn.selected]
        passed.update(ids)
    if end := parent if shown in passed else shown:
        chat.select(end)
    chat.keep_files(log.files)
    chat.keep_pictures(log.pictures)
    return not passed <= {None, *here.values()}


def _identity(message: Message) -> str:
    return digest(message.role, message.reasoning, message.content, documents_of(message))


def _title(log: ChatLog) -> str:
    spoken = [turn.message for turn in log.turns if turn.message.content.strip()]
    return title_from(next((each.content for each in (*filter(_is_users, spoken), *spoken)), ""))


def _is_users(message: Message) -> bool:
    return message.role == "user"
