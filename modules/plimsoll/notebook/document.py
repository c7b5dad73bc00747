"""One document: its text, its history, and the continuation that is being written in it."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from plimsoll.chats.generation import Generation, Output, Plan
from plimsoll.core.errors import PlimsollError
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.notebook.history import History, Step
from plimsoll.notebook.store import NotebookStore
from plimsoll.notebook.writing import Writing, as_in_a_text_box

_log = logging.getLogger(__name__)
_PAUSE_SECONDS = 1.5  # typing with no longer pause is undone as one
_SAME_AGAIN = "That is the same text again. For another, raise the temperature or clear the seed."


@dataclass(frozen=True)
class DocumentView:
    writing: Writing  # while `running`, without the continuation so far
    revision: int
    can_undo: bool = False
    can_redo: bool = False
    can_retry: bool = False
    running: bool = False
    # The continuation in progress; or the last one, until the text next changes.
    at: int = 0
    output: Output = field(default_factory=Output)

    @property
    def text(self) -> str:
        text = self.writing.text
        return text[: self.at] + self.output.text + text[self.at :] if self.running else text


class Document:
    """Each change names the revision that it was meant for, so that a stale page can undo nothing."""

    def __init__(self, document_id: int, writing: Writing, revision: int, store: NotebookStore) -> None:
        self.id = document_id
        self._store = store
        self._lock = threading.RLock()
        self._history = History(writing)
        self._stored, self._stored_revision = writing, revision
        self._closed = False
        self._typist: str | None = None  # the page that made the last change, if it was typed
        self._typed_at = 0.0
        # One value, so that `view` needs no lock.
        self._state: tuple[DocumentView, Generation | None] = (DocumentView(writing, revision), None)

    def view(self) -> DocumentView:
        """Reads memory only, and never waits."""
        view, generation = self._state
        return replace(view, output=_for_a_text_box(generation.output)) if generation else view

    def catch_up(self) -> None:
        """With another Plimsoll on the same data folder, whose changes must not be written over."""
        with self._lock:
            view, generation = self._state
            if generation or self._closed or self._store.revision(self.id) == self._stored_revision:
                return
            if not (stored := self._store.read(self.id)):
                self._closed = True
                return
            self._stored, self._stored_revision = stored
            self._history.add(Step(self._stored))
            self._show(self._stored, revision=max(view.revision + 1, self._stored_revision))

    def save(self, revision: int, writing: Writing, typist: str) -> int | None:
        """The new revision; or None, with nothing changed, if the typist has not seen the present text."""
        with self._lock:
            self.catch_up()
            view, generation = self._state
            if writing.text == view.writing.text:
                return view.revision
            # A page may type on before it has heard of its own last save.
            if generation or self._closed or (revision != view.revision and typist != self._typist):
                return None
            goes_on = typist == self._typist and time.monotonic() - self._typed_at < _PAUSE_SECONDS
            self._write(writing)
            self._history.add(Step(writing), in_place=goes_on and len(writing.text) > len(view.writing.text))
            self._show(writing)
            self._typist, self._typed_at = typist, time.monotonic()
            return view.revision + 1

    def insert(self, revision: int, at: int, text: str) -> None:
        """As if the model had written it."""
        with self._lock:
            writing = self._idle_at(revision).writing.with_generated(at, as_in_a_text_box(text))
            self._write(writing)
            self._history.add(Step(writing))
            self._show(writing)

    def travel(self, revision: int, offset: int) -> None:
        """-1 undoes, and 1 redoes."""
        with self._lock:
            self._idle_at(revision)
            if not (step := self._history.step(offset)):
                raise PlimsollError(f"There is nothing to {'undo' if offset < 0 else 'redo'}.")
            self._write(step.writing)
            self._history.move(offset)
            self._show(step.writing)

    def write_on(
        self, revision: int, at: int | None, backend: Backend, plan: Callable[[str, LoadedModel], Plan]
    ) -> None:
        """Starts to continue the text before `at`. With None, writes the last continuation afresh."""
        with self._lock:
            view = self._idle_at(revision)
            base, again = view.writing, at is None
            if at is None:
                present, before = self._history.step(), self._history.step(-1)
                if not (before and present and present.continued_at is not None):
                    raise PlimsollError("The last change was not a continuation, so there is none to retry.")
                base, at = before.writing, present.continued_at
            prompt, place = base.text[:at], at

            def continued(output: Output) -> Writing:
                return base.with_generated(place, _for_a_text_box(output).text)

            def save(output: Output) -> None:
                if output.text:
                    with self._lock:
                        self._write(continued(output))

            def finish(output: Output) -> None:
                with self._lock:
                    writing, notes = continued(output) if output.text else view.writing, output.notes
                    if output.text:
                        self._history.add(Step(writing, place), in_place=again)
                        notes += (_SAME_AGAIN,) if writing == view.writing else ()
                    notes += self._try_to_write(writing)
                    self._show(writing, place, _for_a_text_box(replace(output, notes=notes)))

            generation = Generation(backend, lambda model: plan(prompt, model), save, finish)
            self._state = (DocumentView(base, view.revision + 1, running=True, at=at), generation)
            self._typist = None
            generation.start()

    def stop(self) -> None:
        if generation := self._state[1]:
            generation.stop()

    def close(self) -> None:
        """Stops the continuation and saves it."""
        with self._lock:
            self._closed = True
        if generation := self._state[1]:
            generation.stop_and_wait()
        with self._lock:
            self._try_to_write(self._state[0].writing)

    def _idle_at(self, revision: int) -> DocumentView:
        self.catch_up()
        view, generation = self._state
        if self._closed:
            raise PlimsollError("This document has just been closed or deleted. Reload the page.")
        if generation:
            raise PlimsollError("The model is still writing in this document. Wait for it, or press Stop.")
        if revision != view.revision:
            raise PlimsollError("The text has just changed in another tab. Look at it, and try again.")
        return view

    def _show(self, writing: Writing, at: int = 0, output: Output | None = None, revision: int = 0) -> None:
        earlier, present, later = map(self._history.step, (-1, 0, 1))
        view = DocumentView(
            writing,
            revision or self._state[0].revision + 1,
            can_undo=bool(earlier),
            can_redo=bool(later),
            can_retry=bool(earlier and present and present.continued_at is not None),
            at=at,
            output=output or Output(),
        )
        self._state, self._typist = (view, None), None

    def _write(self, writing: Writing) -> None:
        """Under the revision at which it will be shown."""
        revision = self._state[0].revision + 1
        self._store.write(self.id, writing, revision)
        self._stored, self._stored_revision = writing, revision

    def _try_to_write(self, writing: Writing) -> tuple[str, ...]:
        """Returns a note if it could not."""
        try:
            if writing != self._stored or self._state[1]:
                self._write(writing)
        except PlimsollError as error:
            _log.warning("%s", error)
            return (f"This text is not saved yet. {error}",)
        return ()


def _for_a_text_box(output: Output) -> Output:
    return replace(output, text=as_in_a_text_box(output.text))
