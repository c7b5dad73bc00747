"""What the model is writing in each chat, and getting it saved."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from plimsoll.chats.generation import Generation, Output, Plan
from plimsoll.chats.message import Message, State
from plimsoll.chats.store import ChatStore
from plimsoll.core.errors import PlimsollError
from plimsoll.engine.backend import Backend, LoadedModel

_log = logging.getLogger(__name__)


@dataclass
class Draft:
    """A message before the model adds to it. One in the user's role is a suggestion, and is not stored."""

    store: ChatStore
    chat_id: str
    message: Message
    unseen: tuple[tuple[int, int], ...] = ()  # known once it is planned

    def note_unseen(self, branch: Sequence[Message], ids: Iterable[int]) -> None:
        left_out = set(ids)
        runs = itertools.groupby((message.id for message in branch), left_out.__contains__)
        ranges = [list(run) for is_left_out, run in runs if is_left_out]
        self.unseen = tuple((run[0], run[-1]) for run in ranges)

    def grown_by(self, output: Output, state: State) -> Message:
        before, usage = self.message, output.usage
        if usage and before.usage:
            usage = replace(usage, reply_tokens=before.usage.reply_tokens + usage.reply_tokens)
        begun = "" if output.is_whole else before.content
        return replace(
            before,
            # A SentencePiece model starts its first word with a space, which is no part of the reply.
            content=begun + output.text if begun else output.text.removeprefix(" "),
            reasoning=before.reasoning + output.reasoning,
            state=state,
            activity=output.activity,
            model=output.model or before.model,
            seed=before.seed if output.seed is None else output.seed,
            usage=usage or before.usage,
            finish_reason=output.finish_reason,
            error=output.error,
            notes=output.notes,
            extras={**before.extras, **output.extras},
            unseen=self.unseen,
        )


class Replies:
    """It shares its owner's lock, which the caller holds unless a method says otherwise."""

    def __init__(self, lock: threading.Lock, on_end: Callable[[str], None]) -> None:
        self._lock = lock
        self._on_end = on_end
        self._running: dict[str, tuple[Draft, Generation]] = {}
        self._suggestions: dict[str, Message] = {}  # each chat's last, once it has ended
        self._unsaved: dict[tuple[str, int], tuple[ChatStore, Message]] = {}  # the disk would not take these
        self._closed = False

    def live(self, chat_id: str) -> Message | None:
        """Needs no lock."""
        running = self._running.get(chat_id)
        return running[0].grown_by(running[1].output, "streaming") if running else None

    def suggestion(self, chat_id: str) -> Message | None:
        """Needs no lock."""
        live = self.live(chat_id)
        return live if live and live.role == "user" else self._suggestions.get(chat_id)

    def busy_chats(self) -> frozenset[str]:
        """Needs no lock."""
        return frozenset(self._running)

    def newest(self, chat_id: str, stored: Message) -> Message:
        """With what the database does not have yet. Needs no lock."""
        running = self._running.get(chat_id)
        if running and running[0].message.id == stored.id:
            newer = running[0].grown_by(running[1].output, "streaming")
        elif unsaved := self._unsaved.get((chat_id, stored.id)):
            newer = unsaved[1]
        else:
            return stored
        return newer.placed_like(stored)

    def start(self, draft: Draft, backend: Backend, plan: Callable[[LoadedModel], Plan]) -> None:
        def save(output: Output) -> None:
            if draft.message.role == "assistant":
                draft.store.save_reply(draft.grown_by(output, "streaming"))

        generation = Generation(backend, plan, save, lambda output: self._finish(draft, output))
        self._suggestions.pop(draft.chat_id, None)
        self._running[draft.chat_id] = (draft, generation)
        generation.start()

    def stop(self, chat_id: str) -> None:
        """Needs no lock."""
        if running := self._running.get(chat_id):
            running[1].stop()

    def finish_stopping(self, chat_id: str | None) -> None:
        """Without the lock. So that Stop and then Send works however quickly one follows the other."""
        running = self._running.get(chat_id) if chat_id else None
        if running and running[1].stopping:
            running[1].stop_and_wait()

    def check_idle(self, chat_id: str | None) -> None:
        """After this, the database has all of the chat."""
        if self._closed:
            raise PlimsollError("Plimsoll is shutting down. Start it again to go on.")
        if chat_id in self._running:
            raise PlimsollError("A reply is still being written in this chat. Wait for it, or press Stop.")
        if any(owner == chat_id for owner, _ in self._unsaved):
            self._save_unsaved()

    def close(self) -> None:
        """Without the lock. Stops every reply and saves it."""
        with self._lock:
            self._closed = True
            generations = [generation for _, generation in self._running.values()]
        for generation in generations:
            generation.stop()
        for generation in generations:
            generation.stop_and_wait()
        with self._lock:
            self._try_unsaved()

    def _finish(self, draft: Draft, output: Output) -> None:
        message = draft.grown_by(output, "done" if output.error is None else "failed")
        with self._lock:
            try:
                if message.role == "user":
                    self._suggestions[draft.chat_id] = message
                else:
                    draft.store.save_reply(message)
                    self._try_unsaved()
            except PlimsollError as error:
                _log.warning("%s", error)
                noted = replace(message, notes=(*message.notes, f"This reply is not saved yet. {error}"))
                self._unsaved[draft.chat_id, message.id] = (draft.store, noted)
            finally:
                self._on_end(draft.chat_id)
                del self._running[draft.chat_id]

    def _try_unsaved(self) -> None:
        try:
            self._save_unsaved()
        except PlimsollError as error:
            _log.warning("%s", error)

    def _save_unsaved(self) -> None:
        for key, (store, reply) in tuple(self._unsaved.items()):
            store.save_reply(replace(reply, notes=reply.notes[:-1]))
            del self._unsaved[key]
            self._on_end(key[0])
