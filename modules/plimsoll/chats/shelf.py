"""Chats as wholes: making, listing, finding, naming, setting up and deleting them."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from plimsoll.chats import archive
from plimsoll.chats.branches import Branches
from plimsoll.chats.database import Database
from plimsoll.chats.message import ChatSummary, Message
from plimsoll.chats.pictures.tray import PictureTray
from plimsoll.chats.replies import Replies
from plimsoll.chats.revisions import revisions
from plimsoll.chats.search import Hit
from plimsoll.chats.setup import ChatSetup
from plimsoll.chats.store import TEMPORARY_PREFIX, ChatStore, NoSuchChat, StoredChat
from plimsoll.chats.text import checked_title
from plimsoll.core.errors import PlimsollError
from plimsoll.core.picture import Picture
from plimsoll.core.text import whole_characters
from plimsoll.engine.saved_prompts import SavedPrompts

_INTERRUPTED = "This reply was interrupted: Plimsoll ended before it was finished."
_UNDO_SECONDS = 3600  # at least; it ends sooner only with the program


class Shelf:
    """Any thread may call. `revision`, `list_revision` and `busy_chats` read memory only, and never wait."""

    def __init__(
        self,
        database: Database,
        new_setup: Callable[[], ChatSetup] = ChatSetup,
        saved_prompts: SavedPrompts | None = None,
    ) -> None:
        self._saved_prompts = saved_prompts
        self._new_setup = new_setup
        self._memory = Database(None)
        self._on_disk, self._in_memory = ChatStore(database), ChatStore(self._memory, temporary=True)
        self.on_delete: Callable[[Mapping[str, str]], None] = lambda files: None  # is given a chat's files
        self.unsent_pictures = PictureTray()
        self._lock = threading.Lock()
        self._replies = Replies(self._lock, self._changed)
        self._branches = Branches()
        self._counter = revisions()
        self._first_revision = self.list_revision = next(self._counter)
        self._revisions: dict[str, int] = {}
        self._on_disk.fail_unfinished(_INTERRUPTED)
        self._purge(time.time())

    def revision(self, chat_id: str) -> int:
        """Changes whenever the chat does, except by the reply in progress growing."""
        return self._revisions.get(chat_id, self._first_revision)

    def busy_chats(self) -> frozenset[str]:
        return self._replies.busy_chats()

    def summary(self, chat_id: str) -> ChatSummary | None:
        with contextlib.suppress(NoSuchChat), self._store(chat_id).reading(chat_id) as chat:
            row, temporary = chat.row, self._store(chat_id) is self._in_memory
            return ChatSummary(chat_id, row["title"], row["updated_at"], bool(row["pinned"]), temporary)
        return None

    def search(self, query: str, limit: int = 20) -> list[Hit]:
        return [*self._in_memory.search(query, limit), *self._on_disk.search(query, limit)][:limit]

    def create(
        self,
        setup: ChatSetup | None = None,
        temporary: bool = False,
        greetings: Sequence[str] = (),
        title: str = "",
    ) -> str:
        """Several greetings become versions of the first message."""
        with self._changing(None, self._in_memory if temporary else self._on_disk) as chat:
            chat.update(setup=(setup or self._new_setup()).model_dump_json(exclude_defaults=True))
            if title.strip():
                chat.rename(checked_title(title))
            _add_greetings(chat, greetings)
        return chat.chat_id

    def greet(self, chat_id: str, greetings: Sequence[str]) -> None:
        """Replaces the greeting. Does nothing once the chat holds anything that a card cannot give again."""
        with self._changing(chat_id, idle=False) as chat:
            untouched = all(_is_greeting(message) for message, _ in chat.everything())
            if untouched and chat_id not in self.busy_chats():
                chat.clear()
                _add_greetings(chat, greetings)

    def setup(self, chat_id: str | None) -> ChatSetup:
        if chat_id is None:
            return self._new_setup()
        with self._store(chat_id).reading(chat_id) as chat:
            return chat.setup()

    def change_setup(self, chat_id: str, changes: Mapping[str, Any]) -> ChatSetup:
        """Field by field, so that a stale tab cannot undo the others."""
        with self._changing(chat_id, idle=False) as chat:
            setup = chat.setup().updated(changes)
            chat.update(setup=setup.model_dump_json(exclude_defaults=True))
        return setup

    def read_file(self, chat_id: str, key: str) -> str | None:
        with self._store(chat_id).reading(chat_id) as chat:
            return chat.file(key)

    def read_picture(self, chat_id: str, key: str) -> Picture | None:
        with self._store(chat_id).reading(chat_id) as chat:
            return chat.picture(key)

    def keep_file(self, chat_id: str, key: str, text: str) -> None:
        with self._store(chat_id).writing(chat_id) as chat:
            chat.keep_files({key: text})

    def rename(self, chat_id: str, title: str) -> None:
        with self._changing(chat_id, idle=False) as chat:
            chat.rename(checked_title(title))

    def pin(self, chat_id: str, pinned: bool) -> None:
        with self._changing(chat_id, idle=False) as chat:
            chat.update(pinned=pinned)

    def delete(self, chat_id: str) -> None:
        files: Mapping[str, str] = {}
        with contextlib.suppress(NoSuchChat), self._changing(chat_id, idle=False) as chat:
            files = chat.files()
            chat.update(deleted_at=time.time())
            if self._saved_prompts:  # under the lock, so that no reply starts in between
                self._saved_prompts.forget(chat_id)
        self._replies.stop(chat_id)
        self.on_delete(files)
        self._purge(time.time() - _UNDO_SECONDS)

    def restore(self, chat_id: str) -> None:
        with self._lock:
            self._store(chat_id).restore(chat_id)
            self._changed(chat_id)

    def export(self, chat_id: str | None) -> Iterable[archive.Record]:
        """One chat, or all that are not temporary. With the replies that a full disk has not taken."""
        if chat_id is None:
            return archive.records_of(self._on_disk, self._replies.newest)
        with self._store(chat_id).reading(chat_id) as chat:
            return [archive.record_of(chat, self._replies.newest)]

    def import_json(self, content: bytes) -> archive.Imported:
        try:
            return archive.import_into(self._on_disk, content)
        finally:
            self.list_revision = next(self._counter)

    def notice_changes(self, chat_ids: Iterable[str]) -> None:
        """For chats that were written through another connection to the database."""
        with self._lock:
            for chat_id in chat_ids:
                self._branches.forget(chat_id)
                self._changed(chat_id)

    def close(self) -> None:
        """Stops every reply and saves it."""
        self._replies.close()
        self._purge(time.time())
        self._memory.close()

    def _store(self, chat_id: str | None) -> ChatStore:
        return self._in_memory if chat_id and chat_id.startswith(TEMPORARY_PREFIX) else self._on_disk

    @contextlib.contextmanager
    def _changing(
        self, chat_id: str | None, store: ChatStore | None = None, idle: bool = True
    ) -> Iterator[StoredChat]:
        """With `idle`, the change is refused while the model writes in the chat."""
        if idle:
            self._replies.finish_stopping(chat_id)
        with self._lock:
            if idle:
                self._replies.check_idle(chat_id)
            with (store or self._store(chat_id)).writing(chat_id) as chat:
                yield chat
            self._branches.forget(chat.chat_id)
            self._changed(chat.chat_id)

    def _changed(self, chat_id: str) -> None:
        self._revisions[chat_id] = self.list_revision = next(self._counter)

    def _purge(self, before: float) -> None:
        for store in (self._in_memory, self._on_disk):
            with contextlib.suppress(PlimsollError):  # a full disk: it can wait for the next time
                store.purge(before)

    def list(self, limit: int = 200) -> Sequence[ChatSummary]:
        """Temporary ones, pinned ones, and then the most recently used."""
        return [*self._in_memory.summaries(), *self._on_disk.summaries(limit)]


def _is_greeting(message: Message) -> bool:
    return message.role == "assistant" and not (message.parent_id or message.model or message.edited)


def _add_greetings(chat: StoredChat, greetings: Iterable[str]) -> None:
    texts = [whole_characters(text) for text in greetings if text.strip()]
    if added := [chat.add(None, Message(0, "assistant", text)) for text in texts]:
        chat.select(added[0].id)
