"""The Notebook: its documents, and what the model does for them."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from plimsoll.chats.database import Database
from plimsoll.chats.generation import Notes, Plan, Rewrite, Step
from plimsoll.chats.text import check_length, checked_title
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import TokenLogprob
from plimsoll.core.model import ModelFacts
from plimsoll.core.prompt import Prompt
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Request
from plimsoll.engine.next_tokens import next_tokens
from plimsoll.engine.saved_prompts import SavedPrompts
from plimsoll.notebook.document import Document
from plimsoll.notebook.store import Listed, NotebookStore
from plimsoll.notebook.window import Window, fit_window, with_a_length
from plimsoll.notebook.writing import Writing
from plimsoll.options.parameters import Sampling
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.passage import Passage
from plimsoll.plugins.programs import pass_text


class Saved(NamedTuple):
    id: int  # a new document's, if the one that was meant had changed or gone
    revision: int


class Notebook:
    def __init__(
        self,
        database: Database,
        backend: Callable[[], Backend],
        sampling: Callable[[ModelFacts], Sampling],
        saved_prompts: SavedPrompts | None = None,
        extensions: Extensions | None = None,
    ) -> None:
        self._extensions = extensions
        self._saved_prompts = saved_prompts
        self._store = NotebookStore(database)
        self._backend = backend
        self._sampling = sampling
        self._lock = threading.RLock()
        self._open: dict[int, Document] = {}

    @property
    def list_revision(self) -> int:
        return self._store.changes

    def list(self) -> list[Listed]:
        return self._store.list()

    def find(self, document_id: int) -> Document | None:
        with self._lock:
            if document_id not in self._open and (stored := self._store.read(document_id)):
                self._open[document_id] = Document(document_id, *stored, self._store)
            return self._open.get(document_id)

    def document(self, document_id: int) -> Document:
        if document := self.find(document_id):
            return document
        raise PlimsollError("That document has been deleted. Choose another.")

    def latest(self) -> Document:
        """The last to be changed. There is always one."""
        with self._lock:
            listed = self.list()
            return self.document(listed[0].id) if listed else self.create()

    def open(self, document_id: int) -> Document:
        """That one or else the latest, with what a second Plimsoll has done to it."""
        document = self.find(document_id) or self.latest()
        if self._store.revision(document.id) is None:
            with self._lock:
                self._open.pop(document.id, None)
            document = self.latest()
        document.catch_up()
        return document

    def create(self) -> Document:
        return self.document(self._store.create(Writing()))

    def rename(self, document_id: int, name: str) -> None:
        self._store.rename(self.document(document_id).id, checked_title(name))

    def delete(self, document_id: int) -> None:
        document = self.document(document_id)
        with self._lock:
            self._store.delete(document_id)
            self._open.pop(document_id, None)
            if self._saved_prompts:
                self._saved_prompts.forget(_cache_name(document_id))
        document.close()

    def save(self, document_id: int, revision: int, writing: Writing, typist: str) -> Saved:
        """Text that was typed over an older revision becomes a document of its own, so that both are kept."""
        document = self.find(document_id)
        if document and (saved := document.save(revision, writing, typist)):
            return Saved(document_id, saved)
        title = dict(self.list()).get(document_id)
        copy = self.document(self._store.create(writing, checked_title(f"{title} (copy)") if title else ""))
        return Saved(copy.id, copy.view().revision)

    def write_on(self, document_id: int, revision: int, at: int | None) -> None:
        """Starts to continue the text before `at`. With None, writes the last continuation afresh."""
        with self._lock:  # so that it is not deleted in between
            document, saved = self.document(document_id), self._saved_prompts
            owner = saved.admit(_cache_name(document_id)) if saved else None
        if at is not None:
            _check_prompt(document.view().text[:at])
        backend = self._backend()

        def plan(text: str, model: LoadedModel) -> Plan:
            sampling = with_a_length(self._sampling(model.facts).options)
            window = fit_window(text, backend, model, sampling)
            plain = Plan(
                Request(window.prompt, sampling, owner=owner),
                # An encoder-decoder model answers the text; it does not continue it.
                lead_in="\n\n" if model.facts.encoder_decoder else "",
                extras={"window": window},
            )
            passage = self._extensions and pass_text(
                self._extensions, "notebook", window.prompt.text, sampling
            )
            return _through(passage, plain, backend, owner) if passage else plain

        document.write_on(revision, at, backend, plan)

    def likeliest(self, text: str, count: int) -> tuple[Window, tuple[TokenLogprob, ...]]:
        """The model's own odds after `text`, of which it sees what a continuation would."""
        _check_prompt(text)
        backend = self._backend()
        model = backend.wait_until_ready(threading.Event())
        window = fit_window(text, backend, model, self._sampling(model.facts).options)
        return window, next_tokens(backend, window.prompt, count)

    def close(self) -> None:
        """Stops the continuations and saves them."""
        with self._lock:
            documents = list(self._open.values())
        for document in documents:
            document.stop()
        for document in documents:
            document.close()


def _through(passage: Passage, plan: Plan, backend: Backend, owner: str | None) -> Plan:
    """A changed input is only what the model reads: the document keeps the user's text."""

    def afterword(text: str) -> Iterator[Step]:
        if text:
            yield Rewrite(passage.output(text).text)
        yield Notes(passage.problems)

    request = Request(Prompt(passage.context.input), passage.sampling, owner=owner)
    return replace(plan, request=request, submit=partial(passage.submit, backend), afterword=afterword)


def _cache_name(document_id: int) -> str:
    return f"notebook {document_id}"


def _check_prompt(text: str) -> None:
    if not text:
        raise PlimsollError("There is no text to continue. Write a beginning, or put the cursor after one.")
    check_length(text)
