"""What the surfaces can do with chats."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from plimsoll.chats.database import Database
from plimsoll.chats.generation import Generation, Output, Plan
from plimsoll.chats.message import ChatSummary, Message
from plimsoll.chats.revisions import revisions
from plimsoll.chats.store import ChatStore
from plimsoll.chats.text import check_length, whole_characters
from plimsoll.chats.turn import as_reply, plan_turn
from plimsoll.core.errors import PlimsollError
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.renderer import Renderer

__all__ = ["ChatSummary", "Chats", "Message"]

_log = logging.getLogger(__name__)
_INTERRUPTED = "This reply was interrupted: Plimsoll ended before it was finished. Regenerate to try again."


class _Running(NamedTuple):
    reply_id: int
    generation: Generation


class Chats:
    """Any thread may call. `live`, `revision` and `list_revision` read memory only, and never wait."""

    def __init__(
        self,
        database: Database,
        backend: Callable[[], Backend],
        renderer: Renderer,
        sampling: Callable[[], SamplingOptions],
    ) -> None:
        self._store = ChatStore(database)
        self._backend = backend
        self._renderer = renderer
        self._sampling = sampling
        self._lock = threading.Lock()
        self._running: dict[str, _Running] = {}
        self._unsaved: dict[int, Message] = {}  # replies that ended while the disk would not take them
        self._closed = False
        self._counter = revisions()
        self._first_revision = next(self._counter)
        self._revisions: dict[str, int] = {}
        self.list_revision = self._first_revision
        self._store.fail_unfinished(_INTERRUPTED)

    def messages(self, chat_id: str) -> list[Message]:
        """The selected branch, with the reply in progress. Empty only if there is no such chat."""
        with self._lock:
            branch = [self._unsaved.get(message.id, message) for message in self._store.branch(chat_id)]
            running = self._running.get(chat_id)
        if running is None:
            return branch
        return [_so_far(running) if message.id == running.reply_id else message for message in branch]

    def live(self, chat_id: str) -> Message | None:
        """The reply in progress."""
        running = self._running.get(chat_id)
        return _so_far(running) if running else None

    def revision(self, chat_id: str) -> int:
        """Changes whenever `messages` does, except by the reply in progress growing."""
        return self._revisions.get(chat_id, self._first_revision)

    def list(self, limit: int = 200) -> list[ChatSummary]:
        """The most recently used first."""
        return self._store.summaries(limit)

    def send(self, chat_id: str | None, text: str) -> str:
        """Starts the reply and returns the chat's id (None makes a chat). If it raises, it stored nothing."""
        if not text.strip():
            raise PlimsollError("The message is empty. Type something first.")
        check_length(text)
        backend, sampling = self._backend(), self._sampling()
        self._finish_stopping(chat_id)
        with self._lock:
            self._check_idle(chat_id)
            chat_id, reply_id = self._store.add_turn(chat_id, whole_characters(text))
            self._start(chat_id, reply_id, backend, sampling)
        return chat_id

    def regenerate(self, chat_id: str) -> None:
        """Writes another version of the last reply. The earlier one stays in the tree."""
        backend, sampling = self._backend(), self._sampling()
        self._finish_stopping(chat_id)
        with self._lock:
            self._check_idle(chat_id)
            self._start(chat_id, self._store.add_sibling_of_last_reply(chat_id), backend, sampling)

    def stop(self, chat_id: str) -> None:
        if running := self._running.get(chat_id):
            running.generation.stop()

    def delete(self, chat_id: str) -> None:
        with self._lock:
            self._store.delete(chat_id)
            self._changed(chat_id)
            running = self._running.pop(chat_id, None)
        if running:
            running.generation.stop()

    def close(self) -> None:
        """Stops every reply and saves it."""
        with self._lock:
            self._closed = True
            generations = [running.generation for running in self._running.values()]
        for generation in generations:
            generation.stop()
        for generation in generations:
            generation.stop_and_wait()
        with self._lock:
            self._retry_unsaved()

    def _finish_stopping(self, chat_id: str | None) -> None:
        """So that Stop and then Send works however quickly one follows the other."""
        running = self._running.get(chat_id) if chat_id else None
        if running and running.generation.stopping:
            running.generation.stop_and_wait()

    def _check_idle(self, chat_id: str | None) -> None:
        if self._closed:
            raise PlimsollError("Plimsoll is shutting down. Start it again to go on.")
        if chat_id in self._running:
            raise PlimsollError("A reply is still being written in this chat. Wait for it, or press Stop.")

    def _start(self, chat_id: str, reply_id: int, backend: Backend, sampling: SamplingOptions) -> None:
        def plan(model: LoadedModel) -> Plan:
            return plan_turn(self.messages(chat_id)[:-1], sampling, model, backend, self._renderer)

        def save(output: Output) -> None:
            with self._lock:
                if self._is_running(chat_id, reply_id):
                    self._store.save_reply(as_reply(reply_id, output, "streaming"))

        generation = Generation(backend, plan, save, lambda output: self._finish(chat_id, reply_id, output))
        self._running[chat_id] = _Running(reply_id, generation)
        self._changed(chat_id)
        generation.start()

    def _is_running(self, chat_id: str, reply_id: int) -> bool:
        return chat_id in self._running and self._running[chat_id].reply_id == reply_id

    def _finish(self, chat_id: str, reply_id: int, output: Output) -> None:
        reply = as_reply(reply_id, output, "done" if output.error is None else "failed")
        with self._lock:
            if not self._is_running(chat_id, reply_id):
                return  # its chat was deleted
            try:
                self._retry_unsaved()
                self._store.save_reply(reply)
            except PlimsollError as error:
                _log.warning("%s", error)
                self._unsaved[reply_id] = replace(
                    reply, notes=(*reply.notes, f"This reply is not saved yet. {error}")
                )
            finally:
                self._revisions[chat_id] = next(self._counter)
                del self._running[chat_id]

    def _retry_unsaved(self) -> None:
        for reply in tuple(self._unsaved.values()):
            try:
                self._store.save_reply(replace(reply, notes=reply.notes[:-1]))
            except PlimsollError as error:
                _log.warning("%s", error)
                return
            del self._unsaved[reply.id]

    def _changed(self, chat_id: str) -> None:
        self._revisions[chat_id] = self.list_revision = next(self._counter)


def _so_far(running: _Running) -> Message:
    return as_reply(running.reply_id, running.generation.output, "streaming")
