"""What the surfaces can do with chats: on top of the shelf's, all that concerns messages."""

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from plimsoll.chats.comparing.columns import (
    column_of,
    in_column,
    with_its_neighbour,
    without_column,
)
from plimsoll.chats.comparing.drafts import add_second_draft
from plimsoll.chats.comparing.seats import Seat, Seats
from plimsoll.chats.database import Database
from plimsoll.chats.display import without_display
from plimsoll.chats.functions.record import rounds_in, with_calls_ended
from plimsoll.chats.generation import Plan
from plimsoll.chats.message import Message
from plimsoll.chats.pictures.sight import known_blindness, with_word_of_unseen_pictures
from plimsoll.chats.pictures.stored import NamedPicture, picture_extras
from plimsoll.chats.planning import Kind, Planner, Turn
from plimsoll.chats.replies import Draft
from plimsoll.chats.setup import ChatSetup
from plimsoll.chats.shelf import Shelf
from plimsoll.chats.store import StoredChat
from plimsoll.chats.text import checked_text, title_from
from plimsoll.core.errors import PlimsollError, UnsuitableModel
from plimsoll.core.model import ModelFacts
from plimsoll.core.picture import Picture
from plimsoll.core.text import whole_characters
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Request
from plimsoll.engine.saved_prompts import SavedPrompts
from plimsoll.options.parameters import Sampling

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
        seats: Seats | None = None,
    ) -> None:
        """Without `seats`, only the loaded model answers."""
        super().__init__(database, new_setup, saved_prompts)
        self._seats = seats
        self._backend = backend
        self._planner = planner
        self._sampling = sampling

    def messages(self, chat_id: str, count: int | None = None, since: int | None = None) -> list[Message]:
        """The selected branch, with the reply in progress: the last `count`, and any from `since` on."""
        with self._lock:
            branch = self._store(chat_id).branch(chat_id, count, since)
            return [self._replies.newest(chat_id, message) for message in branch]

    def side_by_side(self, chat_id: str, message: Message) -> list[Message]:
        """One of `messages`, with the other model's answer if two were asked."""
        with contextlib.suppress(PlimsollError), self._lock, self._store(chat_id).reading(chat_id) as chat:
            pair = with_its_neighbour(chat, chat.get(message.id))
            return [self._replies.newest(chat_id, each) for each in pair]
        return [message]  # it has just been deleted

    def history(self, chat_id: str) -> list[Message]:
        """The whole selected branch as it is stored, for a prompt. Quick even if it is long."""
        with self._lock, self._store(chat_id).reading(chat_id) as chat:
            return self._branches.read(chat, chat.leaf_id)

    def live(self, chat_id: str) -> Message | None:
        """What the model is writing. Reads memory only."""
        return self._replies.live(chat_id)

    def all_live(self, chat_id: str) -> list[Message]:
        """As `live`, for each model that is writing."""
        return self._replies.all_live(chat_id)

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
        pictures: Sequence[NamedPicture] = (),
    ) -> str:
        """Starts the reply with `begin`, and returns the chat's id (None makes a chat).

        `after` is the last message that the sender has seen, or 0 for none. A chat with no title takes
        `title`, or else the start of the text.
        """
        extras = {**(extras or {}), **picture_extras(pictures)}
        if not text.strip() and not extras:
            raise PlimsollError(_EMPTY)
        if pictures and (blindness := known_blindness(self._backend().status())):
            raise UnsuitableModel(f"The message was not sent. {blindness}")
        question, reply = Message(0, "user", checked_text(text), extras=extras), _reply(begin)
        title = title or text.strip() or ", ".join(each.name for each in pictures)

        def place(chat: StoredChat) -> Message:
            if after is not None and after != (chat.leaf_id or 0):
                raise PlimsollError(_STALE)
            if not chat.row["title"]:
                chat.rename(title_from(whole_characters(title)))
            chat.keep_files(files or {})
            chat.keep_pictures({each.key: each.picture for each in pictures})
            return chat.add(chat.add(chat.leaf_id, question).id, reply)

        return self._write(chat_id, "reply", place, is_new_input=True)

    def regenerate(self, chat_id: str, message_id: int | None = None, begin: str = "") -> None:
        """Writes another version of a reply, or an answer to a user's message: by default, the last."""

        def place(chat: StoredChat) -> Message:
            old = _shown(chat, message_id)
            reply = _reply(begin)
            if column := column_of(old):
                reply = in_column(replace(reply, model=old.model), column)
            return chat.add(old.parent_id if old.role == "assistant" else old.id, reply)

        message_id, model = self._with_its_model(chat_id, message_id)
        self._write(chat_id, "reply", place, model=model)

    def continue_reply(self, chat_id: str, message_id: int | None = None) -> None:
        """The last reply grows in place. An earlier one gets a version, since what follows answers it."""

        def place(chat: StoredChat) -> Message:
            old = _shown(chat, message_id)
            if old.role != "assistant":
                raise PlimsollError("Only a reply can be continued. Regenerate to get one.")
            reply = replace(old, state="streaming", finish_reason=None, error=None, notes=())
            reply = replace(reply, extras=with_calls_ended(without_display(old.extras)))
            return reply if old.id == chat.leaf_id else chat.add(old.parent_id, reply)

        message_id, model = self._with_its_model(chat_id, message_id)
        self._write(chat_id, "continue", place, model=model)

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
        """A new chat with this one's set-up, attachments, and messages up to that one. Returns its id."""
        store = self._store(chat_id)
        with self._lock, store.reading(chat_id) as source:
            path = [self._replies.newest(chat_id, each) for each in source.path(source.get(message_id).id)]
            files, pictures, setup = source.files(), source.pictures_in(path), source.setup()
        if path[-1].state == "streaming":
            raise PlimsollError("That reply is still being written. Wait for it, or press Stop.")
        if setup.story_covers > len(path):  # it tells of what has not happened in the new chat
            setup = setup.updated({"story": "", "story_covers": 0})
        with self._changing(None, store) as chat:
            chat.update(setup=setup.model_dump_json(exclude_defaults=True))
            chat.rename(f"{source.row['title'].removesuffix(' (branch)')} (branch)".strip())
            chat.keep_files(files)
            chat.keep_pictures(pictures)
            chat.add_copies(None, path)
        return chat.chat_id

    def preview(
        self,
        chat_id: str | None,
        text: str,
        model: LoadedModel,
        backend: Backend,
        pictures: Sequence[NamedPicture] = (),
    ) -> Plan:
        """What sending this text would ask of the model. An ellipsis stands in for no text."""
        unsent = {each.key: each.picture for each in pictures}

        def read_picture(key: str) -> Picture | None:
            return unsent.get(key) or self.read_picture(chat_id or "", key)

        branch = self.history(chat_id) if chat_id else []
        text, sampling = checked_text(text) if text.strip() else "…", self._sampling(model.facts).options
        branch.append(
            Message(branch[-1].id + 1 if branch else 1, "user", text, extras=picture_extras(pictures))
        )
        turn = Turn(chat_id or "", "reply", branch, self.setup(chat_id), sampling, model, backend)
        turn = replace(turn, read_file=partial(self.read_file, turn.chat_id), read_picture=read_picture)
        return with_word_of_unseen_pictures(self._planner(replace(turn, is_preview=True)), turn)

    def stop(self, chat_id: str) -> None:
        self._replies.stop(chat_id)

    def _with_its_model(self, chat_id: str, message_id: int | None) -> tuple[int | None, str | None]:
        """The message's id, and the name of its model if that was the second of two."""
        with self._store(chat_id).reading(chat_id) as chat:
            message_id = chat.leaf_id if message_id is None else message_id
            column = column_of(chat.get(message_id)) if message_id is not None else None
        return message_id, column.model if column else None

    def _write(
        self,
        chat_id: str | None,
        kind: Kind,
        place: Callable[[StoredChat], Message],
        is_new_input: bool = False,
        model: str | None = None,
    ) -> str:
        """`place` stores the message that the model is to add to: the loaded one, unless one is named."""
        source = self._seats.named(model) if model and self._seats else self._backend()
        store = self._store(chat_id)
        self._replies.finish_stopping(chat_id)
        with self._lock:
            self._replies.check_idle(chat_id)
            with store.writing(chat_id) as chat:
                if chat_id is None:
                    chat.update(setup=self._new_setup().model_dump_json(exclude_defaults=True))
                draft = Draft(store, chat.chat_id, place(chat))
                second = None
                if self._seats and kind == "reply" and not isinstance(source, Seat):
                    second = add_second_draft(chat, draft, source)
                # As it was typed: each reply takes it through the extensions for itself.
                typed = chat.get(draft.message.parent_id) if second and is_new_input else None
                chat.update(updated_at=time.time())
            saved = self._saved_prompts if store is self._on_disk else None
            owner = saved.admit(draft.chat_id) if saved else None
            writers = [(draft, source)]
            if second:
                assert self._seats and second.message.model and not isinstance(source, Seat)
                writers = list(
                    zip((draft, second), self._seats.pair(source, second.message.model), strict=True)
                )
            for each, seat in writers:
                plan = partial(self._plan, each, kind, is_new_input, typed, seat, owner)
                self._replies.start(each, seat, plan, seat.leave if isinstance(seat, Seat) else lambda: None)
            self._changed(draft.chat_id)
        return draft.chat_id

    def _plan(
        self,
        draft: Draft,
        kind: Kind,
        is_new_input: bool,
        typed: Message | None,
        source: Backend | Seat,
        owner: str | None,
        model: LoadedModel,
    ) -> Plan:
        chat_id, sampling = draft.chat_id, self._sampling(model.facts)
        backend = source.backend if isinstance(source, Seat) else source
        if self._seats and (column := column_of(draft.message)):
            host = self._seats.host_of(column.model or model.facts.name)
            draft.message = in_column(draft.message, column.model_copy(update={"host": host}))
        message = draft.message = replace(draft.message, preset=sampling.label)
        with self._lock, draft.store.reading(chat_id) as chat:
            branch, setup = self._branches.read(chat, message.parent_id), chat.setup()
        branch = [*branch[:-1], typed] if typed else branch
        begun = (message.content, message.reasoning)
        files = (partial(self.read_file, chat_id), partial(self.keep_file, chat_id))
        turn = Turn(chat_id, kind, branch, setup, sampling.options, model, backend, *begun, *files)
        turn = replace(turn, owner=owner, rounds=rounds_in(message.extras))
        turn = replace(turn, read_picture=partial(self.read_picture, chat_id))
        plan = self._planner(replace(turn, is_new_input=is_new_input, revise=partial(self.revise, chat_id)))
        plan = with_word_of_unseen_pictures(plan, turn)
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
    if not text.strip() and not without_column(without_display(old.extras)):
        raise PlimsollError("A message cannot be empty. To take it out of the chat, delete it.")
    new = Message(0, old.role, checked_text(text), model=old.model, reasoning=old.reasoning)
    extras = without_display(old.extras)
    return replace(new, pinned=old.pinned, extras=extras, edited=text != old.content or old.edited)
