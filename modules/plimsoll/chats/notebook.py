"""A document that the model continues as it stands, with no template."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from plimsoll.chats.database import Database
from plimsoll.chats.generation import Generation, Output, Plan
from plimsoll.chats.revisions import revisions
from plimsoll.chats.text import check_length, whole_characters
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import FinishReason, Usage
from plimsoll.core.prompt import Prompt
from plimsoll.core.work import Stage
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Request
from plimsoll.options.sampling import SamplingOptions

_log = logging.getLogger(__name__)
_DOCUMENT_ID = 1
_DEFAULT_NEW_TOKENS = 256  # a base model seldom ends by itself


@dataclass(frozen=True)
class NotebookView:
    """Everything after `running` is about the continuation in progress, or else the last one."""

    text: str
    revision: int  # changes when the text does, by growing too, and when a continuation starts or ends
    running: bool = False
    activity: Stage | None = None
    usage: Usage | None = None
    seed: int | None = None
    finish_reason: FinishReason | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()


class Notebook:
    def __init__(
        self, database: Database, backend: Callable[[], Backend], sampling: Callable[[], SamplingOptions]
    ) -> None:
        self._database = database
        self._backend = backend
        self._sampling = sampling
        self._lock = threading.RLock()
        self._closed = False
        self._stored = self._read()
        # One value, so that `view` needs no lock. While a generation runs, the view is what it started from.
        self._state: tuple[NotebookView, Generation | None] = (
            NotebookView(self._stored, next(revisions())),
            None,
        )

    def view(self) -> NotebookView:
        """Reads memory only, and never waits."""
        view, generation = self._state
        return _continued(view, generation.output) if generation else view

    def save(self, text: str) -> None:
        text = whole_characters(text)
        self._finish_stopping()
        with self._lock:
            view, generation = self._state
            if generation and text in (view.text, self.view().text):
                return  # a late autosave, which holds nothing new
            self._check_idle()
            self._write(text)
            if text != view.text:
                self._state = (replace(view, text=text, revision=view.revision + 1), None)

    def generate(self, text: str) -> None:
        """Saves `text`, even if the rest then raises, and starts to continue it."""
        self.save(text)
        if not text:
            raise PlimsollError("The notebook is empty. Write a beginning for the model to continue.")
        check_length(text)
        text = whole_characters(text)
        backend, sampling = self._backend(), self._sampling()
        if sampling.max_new_tokens is None:
            sampling = sampling.updated({"max_new_tokens": _DEFAULT_NEW_TOKENS})

        def plan(model: LoadedModel) -> Plan:
            # An encoder-decoder model answers the text; it does not continue it.
            return Plan(
                Request(Prompt(text), sampling), lead_in="\n\n" if model.facts.encoder_decoder else ""
            )

        def save_so_far(output: Output) -> None:
            with self._lock:
                if self._state[1] is generation:
                    self._write(text + output.text)

        generation = Generation(backend, plan, save_so_far, self._finish)
        with self._lock:
            self._check_idle()
            self._state = (NotebookView(text, self._state[0].revision + 1, running=True), generation)
            generation.start()

    def stop(self) -> None:
        if generation := self._state[1]:
            generation.stop()

    def close(self) -> None:
        """Stops the continuation and saves it."""
        with self._lock:
            self._closed = True
        self.stop()
        self._finish_stopping()
        with self._lock:
            self._try_to_write(self._state[0].text)

    def _finish_stopping(self) -> None:
        generation = self._state[1]
        if generation and generation.stopping:
            generation.stop_and_wait()

    def _check_idle(self) -> None:
        if self._closed:
            raise PlimsollError("Plimsoll is shutting down. Start it again to go on.")
        if self._state[1]:
            raise PlimsollError("The model is still writing in the notebook. Wait for it, or press Stop.")

    def _finish(self, output: Output) -> None:
        with self._lock:
            view = _continued(self._state[0], output)
            notes = view.notes + self._try_to_write(view.text)
            revision = self.view().revision + 1
            self._state = (replace(view, revision=revision, running=False, notes=notes), None)

    def _try_to_write(self, text: str) -> tuple[str, ...]:
        """Returns a note if it could not."""
        try:
            self._write(text)
        except PlimsollError as error:
            _log.warning("%s", error)
            return (f"This text is not saved yet. {error}",)
        return ()

    def _read(self) -> str:
        with self._database.reading() as connection:
            row = connection.execute("SELECT text FROM notebooks WHERE id = ?", [_DOCUMENT_ID]).fetchone()
        return str(row["text"]) if row else ""

    def _write(self, text: str) -> None:
        if text == self._stored:
            return
        with self._database.writing() as connection:
            connection.execute(
                """INSERT INTO notebooks (id, title, created_at, updated_at, text)
                   VALUES (:id, 'Notebook', :now, :now, :text)
                   ON CONFLICT (id) DO UPDATE SET updated_at = :now, text = :text""",
                {"id": _DOCUMENT_ID, "now": time.time(), "text": text},
            )
        self._stored = text


def _continued(start: NotebookView, output: Output) -> NotebookView:
    return replace(
        start,
        text=start.text + output.text,
        revision=start.revision + len(output.text),
        activity=output.activity,
        usage=output.usage,
        seed=output.seed,
        finish_reason=output.finish_reason,
        error=output.error,
        notes=output.notes,
    )
