"""What the surfaces can do with chats: on top of the shelf's, all that concerns messages."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from plimsoll.chats.database import Database
from plimsoll.chats.display import without_display
from plimsoll.chats.functions.record import rounds_in, with_calls_ended
from plimsoll.chats.generation import Plan
from plimsoll.chats.message import ChatSummary, Message
from plimsoll.chats.planning import Kind, Planner, Turn
from plimsoll.chats.replies import Draft
from plimsoll.chats.setup import ChatSetup
from plimsoll.chats.shelf import Shelf
from plimsoll.chats.store import StoredChat
from plimsoll.chats.text import checked_text, title_from
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.text import whole_characters
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Request
from plimsoll.engine.saved_prompts import SavedPrompts
from plimsoll.options.parameters import Sampling

__all__ = ["ChatSummary", "Chats", "Message"]

_EMPTY = "The message is empty. Type something first."
_STALE = "This chat was changed in another tab. Look at its newest messages, then send yours again."


class Chats(Shelf):
    """No edit overwrites a message: it makes another version of it. A call that raises has stored nothing."""

    def __init__(
        self,
        database: Database,
        backend: Callable[[], Backend],
        planner: Planner,
        sampling: Callable[[ModelFacts], Sampling],
        new_setup: Callable[[], ChatSetup] = ChatSetup,
        saved_prompts: SavedPrompts | None = None,
    ) -> None:
        super().__init__(database, new_setup, saved_prompts)
        self._backend = backend
        self._planner = planner
        self._sampling = sampling

    def messages(self, chat_id: str, count: int | None = None, since: int | None = None) -> list[Message]:
        """The selected branch, with the reply in progress: the last `count`, and any from `since` on."""
        with self._lock:
            branch = self._store(chat_id).branch(chat_id, count, since)
            return [self._replies.newest(chat_id, message) for message in branch]

    def history(self, chat_id: str) -> list[Message]:
        """The whole selected branch as it is stored, for a prompt. Quick even if it is long."""
        with self._lock, self._store(chat_id).reading(chat_id) as chat:
            return self._branches.read(chat, chat.leaf_id)

    def live(self, chat_id: str) -> Message | None:
        """What the model is writing. Reads memory only."""
        return self._replies.live(chat_id)

    def suggestion(self, chat_id: str) -> Message | None:
        """What `impersonate` is writing, or last wrote. Reads memory only."""
        return self._replies.suggestion(chat_id)

    def send(
        self,
        chat_id: str | None,
        text: str,
        begin: str = "",
        after: int | None = None,
        extras: Mapping[str, Any] | None = None,
        files: Mapping[str, str] | None = None,
        title: str = "",
    ) -> str:
        """Starts the reply with `begin`, and returns the chat's id (None makes a chat).

        `after` is the last message that the sender has seen, or 0 for none. A chat with no title takes
        `title`, or else the start of the text.
        """
        if not text.strip() and not extras:
            raise PlimsollError(_EMPTY)
        question, reply = Message(0, "user", checked_text(text), extras=extras or {}), _reply(begin)

        def place(chat: StoredChat) -> Message:
            if after is not None and after != (chat.leaf_id or 0):
                raise PlimsollError(_STALE)
            if not chat.row["title"]:
                chat.rename(title_from(whole_characters(title) or question.content))
            chat.keep_files(files or {})
            return chat.add(chat.add(chat.leaf_id, question).id, reply)

        return self._write(chat_id, "reply", place, is_new_input=True)

    def regenerate(self, chat_id: str, message_id: int | None = None, begin: str = "") -> None:
        """Writes another version of a reply, or an answer to a user's message: by default, the last."""

        def place(chat: StoredChat) -> Message:
            old = _shown(chat, message_id)
            return chat.add(old.parent_id if old.role == "assistant" else old.id, _reply(begin))

        self._write(chat_id, "reply", place)

    def continue_reply(self, chat_id: str, message_id: int | None = None) -> None:
        """The last reply grows in place. An earlier one gets a version, since what follows answers it."""

        def place(chat: StoredChat) -> Message:
            old = _shown(chat, message_id)
            if old.role != "assistant":
                raise PlimsollError("Only a reply can be continued. Regenerate to get one.")
            reply = replace(old, state="streaming", finish_reason=None, error=None, notes=())
            reply = replace(reply, extras=with_calls_ended(without_display(old.extras)))
            return reply if old.id == chat.leaf_id else chat.add(old.parent_id, reply)

        self._write(chat_id, "continue", place)

    def impersonate(self, chat_id: str, begin: str = "") -> int:
        """Has the model write the user's next message, and returns the id that `suggestion` will have."""
        draft = Message(-next(self._counter), "user", checked_text(begin))
        self._write(chat_id, "impersonate", lambda chat: replace(draft, parent_id=chat.leaf_id))
        return draft.id

    def edit(self, chat_id: str, message_id: int, text: str) -> None:
        """The new version is followed by copies of the messages that followed the old one."""
        with self._changing(chat_id) as chat:
            old = _shown(chat, message_id)
            if text != old.content:
                rest = chat.path(chat.leaf_id, 1, since=old.id)[1:]
                chat.add_copies(old.parent_id, [_edited(old, text), *rest])
                chat.update(updated_at=time.time())

    def edit_and_send(self, chat_id: str, message_id: int, text: str, begin: str = "") -> None:
        """The new version is followed by a new reply."""

        def place(chat: StoredChat) -> Message:
            old = _shown(chat, message_id)
            return chat.add(chat.add(old.parent_id, _edited(old, text)).id, _reply(begin))

        self._write(chat_id, "reply", place, is_new_input=True)

    def greetings(self, chat_id: str) -> list[Message]:
        """If they are all that it holds, and no extension has changed them."""
        with self._lock, self._store(chat_id).reading(chat_id) as chat:
            held = [message for message, _ in chat.everything()]
        untouched = not any(each.parent_id or each.model or each.edited or each.extras for each in held)
        return [each for each in held if each.role == "assistant"] if untouched else []

    def revise(self, chat_id: str, message: Message) -> None:
        """In place: for what an extension makes of a message that has just been stored."""
        with self._lock:
            self._store(chat_id).save_reply(message)
            self._branches.forget(chat_id)
            self._changed(chat_id)

    def select(self, chat_id: str, message_id: int) -> None:
        """Shows the branch that this message is on."""
        with self._changing(chat_id) as chat:
            _shown(chat, message_id)

    def pin_message(self, chat_id: str, message_id: int, pinned: bool) -> None:
        with self._changing(chat_id, idle=False) as chat:
            chat.pin(chat.get(message_id).id, pinned)

    def delete_message(self, chat_id: str, message_id: int) -> None:
        with self._changing(chat_id) as chat:
            chat.remove(chat.get(message_id))

    def restore_message(self, chat_id: str, message_id: int) -> None:
        with self._changing(chat_id) as chat:
            chat.restore(message_id)

    def branch_off(self, chat_id: str, message_id: int) -> str:
        """A new chat with this one's set-up, files, and messages up to that one. Returns its id."""
        store = self._store(chat_id)
        with self._lock, store.reading(chat_id) as source:
            path = [self._replies.newest(chat_id, each) for each in source.path(source.get(message_id).id)]
            files, setup = source.files(), source.setup()
        if path[-1].state == "streaming":
            raise PlimsollError("That reply is still being written. Wait for it, or press Stop.")
        if setup.story_covers > len(path):  # it tells of what has not happened in the new chat
            setup = setup.updated({"story": "", "story_covers": 0})
        with self._changing(None, store) as chat:
            chat.update(setup=setup.model_dump_json(exclude_defaults=True))
            chat.rename(f"{source.row['title'].removesuffix(' (branch)')} (branch)".strip())
            chat.keep_files(files)
            chat.add_copies(None, path)
        return chat.chat_id

    def preview(self, chat_id: str | None, text: str, model: LoadedModel, backend: Backend) -> Plan:
        """What sending this text would ask of the model. An ellipsis stands in for no text."""
        branch = self.history(chat_id) if chat_id else []
        text, sampling = checked_text(text) if text.strip() else "…", self._sampling(model.facts).options
        branch.append(Message(branch[-1].id + 1 if branch else 1, "user", text))
        turn = Turn(chat_id or "", "reply", branch, self.setup(chat_id), sampling, model, backend)
        return self._planner(replace(turn, read_file=partial(self.read_file, turn.chat_id), is_preview=True))

    def stop(self, chat_id: str) -> None:
        self._replies.stop(chat_id)

    def _write(
        self,
        chat_id: str | None,
        kind: Kind,
        place: Callable[[StoredChat], Message],
        is_new_input: bool = False,
    ) -> str:
        """`place` stores the message that the model is to add to."""
        backend, store = self._backend(), self._store(chat_id)
        self._replies.finish_stopping(chat_id)
        with self._lock:
            self._replies.check_idle(chat_id)
            with store.writing(chat_id) as chat:
                if chat_id is None:
                    chat.update(setup=self._new_setup().model_dump_json(exclude_defaults=True))
                draft = Draft(store, chat.chat_id, place(chat))
                chat.update(updated_at=time.time())
            saved = self._saved_prompts if store is self._on_disk else None
            owner = saved.admit(draft.chat_id) if saved else None
            self._replies.start(
                draft, backend, partial(self._plan, draft, kind, is_new_input, backend, owner)
            )
            self._changed(draft.chat_id)
        return draft.chat_id

    def _plan(
        self,
        draft: Draft,
        kind: Kind,
        is_new_input: bool,
        backend: Backend,
        owner: str | None,
        model: LoadedModel,
    ) -> Plan:
        chat_id, sampling = draft.chat_id, self._sampling(model.facts)
        message = draft.message = replace(draft.message, preset=sampling.label)
        with self._lock, draft.store.reading(chat_id) as chat:
            branch, setup = self._branches.read(chat, message.parent_id), chat.setup()
        begun = (message.content, message.reasoning)
        files = (partial(self.read_file, chat_id), partial(self.keep_file, chat_id))
        turn = Turn(chat_id, kind, branch, setup, sampling.options, model, backend, *begun, *files)
        turn = replace(turn, owner=owner, rounds=rounds_in(message.extras))
        plan = self._planner(replace(turn, is_new_input=is_new_input, revise=partial(self.revise, chat_id)))
        draft.note_unseen(branch, plan.unseen)
        if isinstance(plan.request, Request):
            return replace(plan, request=replace(plan.request, owner=owner))
        return plan


def _shown(chat: StoredChat, message_id: int | None) -> Message:
    """The message, by default the last, with its branch selected."""
    if message_id is None and chat.leaf_id is None:
        raise PlimsollError("This chat has no messages yet. Send one first.")
    message = chat.get(chat.leaf_id if message_id is None else message_id)
    if message.id != chat.leaf_id:
        chat.select(message.id)
    return message


def _reply(begin: str) -> Message:
    return Message(0, "assistant", checked_text(begin), "streaming")


def _edited(old: Message, text: str) -> Message:
    """Without the old one's seed and speeds, which no longer describe it."""
    if not text.strip() and not old.extras:
        raise PlimsollError("A message cannot be empty. To take it out of the chat, delete it.")
    new = Message(0, old.role, checked_text(text), model=old.model, reasoning=old.reasoning)
    extras = without_display(old.extras)
    return replace(new, pinned=old.pinned, extras=extras, edited=text != old.content or old.edited)
