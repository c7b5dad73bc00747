"""What the model is writing in each chat, and getting it saved."""

import contextlib
import itertools
import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from plimsoll.chats.generation import Generation, Output, Plan, Source
from plimsoll.chats.message import Message, State
from plimsoll.chats.store import ChatStore
from plimsoll.core.errors import PlimsollError
from plimsoll.engine.backend import LoadedModel

_log = logging.getLogger(__name__)


@dataclass
class Draft:
    """A message before the model adds to it. One in the user's role is a suggestion, and is not stored."""

    store: ChatStore
    chat_id: str
    message: Message
    unseen: tuple[tuple[int, int], ...] = ()  # known once it is planned
    fallback: int | None = None  # the sibling that the chat goes on from if this fails without a word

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
        self._running: dict[str, tuple[tuple[Draft, Generation], ...]] = {}  # two, in a comparison
        self._suggestions: dict[str, Message] = {}  # each chat's last, once it has ended
        self._unsaved: dict[tuple[str, int], tuple[ChatStore, Message]] = {}  # the disk would not take these
        self._closed = False

    def live(self, chat_id: str) -> Message | None:
        """Needs no lock."""
        return next(iter(self.all_live(chat_id)), None)

    def all_live(self, chat_id: str) -> list[Message]:
        """Needs no lock."""
        running = self._running.get(chat_id, ())
        return [draft.grown_by(generation.output, "streaming") for draft, generation in running]

    def suggestion(self, chat_id: str) -> Message | None:
        """Needs no lock."""
        live = self.live(chat_id)
        return live if live and live.role == "user" else self._suggestions.get(chat_id)

    def busy_chats(self) -> frozenset[str]:
        """Needs no lock."""
        return frozenset(self._running)

    def newest(self, chat_id: str, stored: Message) -> Message:
        """With what the database does not have yet. Needs no lock."""
        for draft, generation in self._running.get(chat_id, ()):
            if draft.message.id == stored.id:
                return draft.grown_by(generation.output, "streaming").placed_like(stored)
        unsaved = self._unsaved.get((chat_id, stored.id))
        return unsaved[1].placed_like(stored) if unsaved else stored

    def start(
        self,
        draft: Draft,
        source: Source,
        plan: Callable[[LoadedModel], Plan],
        let_go: Callable[[], None] = lambda: None,
    ) -> None:
        """`let_go` is called without the lock, once the model is no longer needed."""

        def save(output: Output) -> None:
            if draft.message.role == "assistant":
                draft.store.save_reply(draft.grown_by(output, "streaming"))

        def finish(output: Output) -> None:
            try:
                let_go()
            finally:
                self._finish(draft, output)

        generation = Generation(source, plan, save, finish)
        self._suggestions.pop(draft.chat_id, None)
        self._running[draft.chat_id] = (*self._running.get(draft.chat_id, ()), (draft, generation))
        generation.start()

    def stop(self, chat_id: str) -> None:
        """Needs no lock."""
        for _, generation in self._running.get(chat_id, ()):
            generation.stop()

    def finish_stopping(self, chat_id: str | None) -> None:
        """Without the lock. So that Stop and then Send works however quickly one follows the other."""
        for _, generation in self._running.get(chat_id or "", ()):
            if generation.stopping:
                generation.stop_and_wait()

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
            generations = [generation for each in self._running.values() for _, generation in each]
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
                    self._fall_back(draft, message)
                    self._try_unsaved()
            except PlimsollError as error:
                _log.warning("%s", error)
                noted = replace(message, notes=(*message.notes, f"This reply is not saved yet. {error}"))
                self._unsaved[draft.chat_id, message.id] = (draft.store, noted)
            finally:
                self._on_end(draft.chat_id)
                if others := tuple(each for each in self._running[draft.chat_id] if each[0] is not draft):
                    self._running[draft.chat_id] = others
                else:
                    del self._running[draft.chat_id]

    def _fall_back(self, draft: Draft, ended: Message) -> None:
        if draft.fallback and ended.error and not ended.content:
            with contextlib.suppress(PlimsollError), draft.store.writing(draft.chat_id) as chat:
                chat.select(draft.fallback)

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
