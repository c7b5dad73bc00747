"""What the Notebook tab may ask for. Positions are the page's, and come with the revision that it shows."""

import math
from typing import Any

from plimsoll.app import App
from plimsoll.chats.text import checked_text
from plimsoll.core.text import whole_characters
from plimsoll.notebook.writing import Writing, as_in_a_text_box
from plimsoll.web.live.feeds import Feeds, Snapshot
from plimsoll.web.live.later import Later
from plimsoll.web.live.notebook_feeds import describe_window, spell_piece
from plimsoll.web.live.offsets import Offsets

_LIKELIEST = 10


def refresh_notebooks(feeds: Feeds) -> None:
    """For documents that were added through another connection to the database."""
    if isinstance(listed := feeds.by_name["notebooks"], Snapshot):
        listed.refresh()


class NotebookActions:
    _app: App
    _feeds: Feeds

    def on_open_notebook(self, document: int | None) -> int:
        """That document, or else the latest."""
        if (self._app.folders.data / "prompts").is_dir():
            from plimsoll.textgen.importing.notebook_texts import take_dropped_prompts

            if take_dropped_prompts(self._app.folders):
                refresh_notebooks(self._feeds)
        opened = self._app.notebook.open(document or 0)
        self._feeds.notebook.open(opened.id)
        return opened.id

    def on_view_notebook(self, mode: str) -> None:
        self._feeds.notebook.mode = mode

    def on_create_notebook(self) -> int:
        return self._app.notebook.create().id

    def on_rename_notebook(self, document: int, name: str) -> None:
        self._app.notebook.rename(document, name)

    def on_delete_notebook(self, document: int) -> None:
        self._app.notebook.delete(document)

    # A plain `list`, since a signature is checked with isinstance.
    def on_save_notebook(
        self,
        document: int,
        revision: int,
        text: str,
        generated: list,  # type: ignore[type-arg]
        typist: str,
    ) -> dict[str, int]:
        text = as_in_a_text_box(whole_characters(text))
        position = Offsets(text).from_page
        spans = [(position(int(start)), position(int(end))) for start, end in generated]
        return self._app.notebook.save(document, revision, Writing.of(text, spans), typist)._asdict()

    def on_continue_notebook(self, document: int, revision: int, at: int) -> None:
        self._app.notebook.write_on(document, revision, len(self._text_before(document, at)))

    def on_retry_notebook(self, document: int, revision: int) -> None:
        self._app.notebook.write_on(document, revision, None)

    def on_stop_notebook(self) -> None:
        if document := self._feeds.notebook.document():
            document.stop()

    def on_undo_notebook(self, document: int, revision: int) -> None:
        self._app.notebook.document(document).travel(revision, -1)

    def on_redo_notebook(self, document: int, revision: int) -> None:
        self._app.notebook.document(document).travel(revision, 1)

    def on_pick_token(self, document: int, revision: int, at: int, text: str) -> None:
        position = len(self._text_before(document, at))
        self._app.notebook.document(document).insert(revision, position, checked_text(text))

    def on_likeliest_tokens(self, document: int, at: int) -> Later:
        text = self._text_before(document, at)

        def survey() -> dict[str, Any]:
            window, likeliest = self._app.notebook.likeliest(text, _LIKELIEST)
            tokens = [
                {
                    "id": each.token,
                    "text": spell_piece(each.piece),
                    "whole": bool(each.piece) and spell_piece(each.piece).encode() == each.piece,
                    "probability": math.exp(each.logprob),
                }
                for each in likeliest
            ]
            return {"tokens": tokens, "seen": describe_window(window, Offsets(text))}

        return Later(survey)

    def _text_before(self, document: int, at: int) -> str:
        text = self._app.notebook.document(document).view().text
        return text[: Offsets(text).from_page(at)]
