"""The open document, its tokens and its preview."""

import time
from typing import Any

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt
from plimsoll.notebook.document import Document, DocumentView
from plimsoll.notebook.service import Notebook
from plimsoll.notebook.window import Window
from plimsoll.web.live import views
from plimsoll.web.live.offsets import Offsets
from plimsoll.web.markdown import GrowingMarkdown

_IDLE_SECONDS = 5.0  # between polls while there is nothing to follow; any action ends the wait
_MOST_TOKENS_SHOWN = 5000
_REST_PER_SECOND_OF_COUNTING = 5  # the tokenizer competes with the model for cores


class DocumentFeed:
    """The whole text once for each revision. While the model writes, only what it has added."""

    interval = _IDLE_SECONDS

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._opened: tuple[int, object] | None = None  # the object tells one opening from the next
        self._whole: object = None
        self._state: dict[str, Any] = {}
        self._written = ""
        self._offsets = Offsets("")
        self.mode = "write"  # or "preview" or "tokens"

    def open(self, document_id: int) -> None:
        self._opened, self.interval = (document_id, object()), 0.1

    def document(self) -> Document | None:
        return self._notebook.find(self._opened[0]) if self._opened else None

    def poll(self) -> dict[str, Any] | None:
        if not (opened := self._opened):
            return None
        document = self._notebook.find(opened[0])
        view = document.view() if document else None
        whole = (opened, view and view.revision)
        fresh, self._whole = whole != self._whole, whole
        if view is None:
            return {"id": opened[0], "gone": True} if fresh else None
        news: dict[str, Any] = {}
        if fresh:
            self._offsets, self._written = Offsets(view.writing.text), ""
            spans = [list(map(self._offsets.to_page, span)) for span in view.writing.generated]
            news = {"writing": {"text": view.writing.text, "generated": spans}}
        state = {"id": opened[0], **_standing(view, self._offsets)}
        written = view.output.text if view.running else ""
        if not fresh and (state, written) == (self._state, self._written):
            return None
        news |= {"text": written} if fresh else {"added": written[len(self._written) :]}
        self._state, self._written = state, written
        return state | news


class TokenFeed:
    """Counts with the model that is there, and loads none."""

    interval = _IDLE_SECONDS

    def __init__(self, app: App, document: DocumentFeed) -> None:
        self._app = app
        self._document = document
        self._counted: object = None
        self._rests_until = 0.0

    def poll(self) -> dict[str, Any] | None:
        if not (document := self._document.document()):
            return None
        self.interval = 0.25
        view, listed = document.view(), self._document.mode == "tokens"
        backend = self._app.engine.current()
        model = backend.status().model if backend else None
        key = (document.id, view.revision, len(view.output.text), listed, model)
        started = time.monotonic()
        if key == self._counted or (view.running and started < self._rests_until):
            return None
        self._counted = key
        answer: dict[str, Any] = {}
        if not (backend and model):
            return {"why": "Load a model on the Model tab to see the text as its tokens."}
        if model.remote:
            answer["why"] = "A remote model's tokenizer is not on this computer, so the count is an estimate."
        try:
            tokens = backend.encode(Prompt(view.text)) if view.text else []
            if listed and not model.remote:
                shown = tokens[-_MOST_TOKENS_SHOWN:]
                pieces = map(spell_piece, backend.token_pieces(shown))
                answer["tokens"] = list(zip(shown, pieces, strict=True))
        except PlimsollError as error:
            return {"why": str(error)}
        self._rests_until = time.monotonic() + (time.monotonic() - started) * _REST_PER_SECOND_OF_COUNTING
        return answer | {"count": len(tokens), "context": model.n_ctx, "estimated": bool(model.remote)}


class PreviewFeed:
    interval = _IDLE_SECONDS

    def __init__(self, document: DocumentFeed) -> None:
        self._document = document
        self._markdown = GrowingMarkdown()
        self._rendered: object = None
        self._blocks: list[str] = []

    def poll(self) -> dict[str, Any] | None:
        self.interval = 0.2 if self._document.mode == "preview" else _IDLE_SECONDS
        if self._document.mode != "preview" or not (document := self._document.document()):
            return None
        view = document.view()
        if (key := (document.id, view.revision, len(view.output.text))) == self._rendered:
            return None
        before, self._blocks, self._rendered = self._blocks, self._markdown.blocks(view.text), key
        pairs = list(zip(before, self._blocks, strict=False))
        kept = next((index for index, (old, new) in enumerate(pairs) if old != new), len(pairs))
        return {"keep": kept, "blocks": self._blocks[kept:]}


def document_list(app: App) -> list[dict[str, Any]]:
    return [listed._asdict() for listed in app.notebook.list()]


def spell_piece(piece: bytes) -> str:
    """A byte that is only part of a character reads like \\xf0."""
    return piece.decode(errors="backslashreplace")


def describe_window(window: Window, offsets: Offsets) -> dict[str, int]:
    return {"start": offsets.to_page(window.start), "tokens": window.tokens, "allTokens": window.all_tokens}


def _standing(view: DocumentView, offsets: Offsets) -> dict[str, Any]:
    window = view.output.extras.get("window")
    outcome = views.outcome(view.output)
    if view.output.finish_reason == "length":  # the usual end of a continuation, and no cause for a notice
        outcome["notes"] = [note for note in outcome["notes"] if "max_new_tokens" not in note]
        outcome["figures"] = ["Reached the reply length", *outcome["figures"]]
    return {
        "revision": view.revision,
        "running": view.running,
        "at": offsets.to_page(view.at),
        "seen": describe_window(window, offsets) if window else None,
        "canUndo": view.can_undo,
        "canRedo": view.can_redo,
        "canRetry": view.can_retry,
        **outcome,
    }
