"""What a page may ask for. Each action's signature is the check on its arguments."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from plimsoll.app import App
from plimsoll.catalog.starters import starters_for
from plimsoll.core.errors import PlimsollError
from plimsoll.web.batch import run_batch
from plimsoll.web.live.call_actions import CallActions
from plimsoll.web.live.chat_actions import ChatActions
from plimsoll.web.live.document_actions import DocumentActions
from plimsoll.web.live.extensions import ExtensionActions
from plimsoll.web.live.feeds import Feeds
from plimsoll.web.live.import_actions import ImportActions
from plimsoll.web.live.load_actions import LoadActions
from plimsoll.web.live.notebook_actions import NotebookActions
from plimsoll.web.live.parameters import PresetActions
from plimsoll.web.live.setup_actions import SetupActions
from plimsoll.web.live.source_actions import SourceActions
from plimsoll.web.live.tuning import TuningActions


class Actions(
    CallActions,
    ChatActions,
    DocumentActions,
    ExtensionActions,
    ImportActions,
    LoadActions,
    NotebookActions,
    PresetActions,
    SetupActions,
    SourceActions,
    TuningActions,
):
    def __init__(self, app: App, feeds: Feeds) -> None:
        self._app = app
        self._feeds = feeds

    def find(self, name: str, arguments: dict[str, Any]) -> Callable[[], object] | None:
        """The call, ready to make; None if there is no such action or it takes other arguments."""
        action = getattr(self, f"on_{name}", None)
        if action is None:
            return None
        kinds = {each.name: each.annotation for each in inspect.signature(action).parameters.values()}
        if kinds.keys() != arguments.keys() or not all(
            isinstance(arguments[key], kinds[key]) for key in kinds
        ):
            return None
        return partial(action, **arguments)

    # `isinstance` checks the arguments, and takes no dict[str, Any].
    def on_run_batch(self, name: str, content: str, output_format: str, options: dict) -> None:  # type: ignore[type-arg]
        run_batch(self._app.batches, name, content, output_format, options)

    def on_stop_batch(self) -> None:
        self._app.batches.stop()

    def on_apply_cure(self) -> None:
        self._app.watch.apply_cure()

    def on_dismiss_diagnosis(self) -> None:
        self._app.watch.dismiss()

    def on_follow_history(self, wanted: bool) -> None:
        self._feeds.history.follow(wanted)

    def on_load_model(self, name: str) -> None:
        self._app.models.load(name)

    def on_load_starter(self, starter: str) -> None:
        offered = {each.id: each for each in starters_for(self._app.hardware)}
        if starter not in offered:
            raise PlimsollError("That model is no longer offered. Reload the page.")
        self._app.models.load_starter(offered[starter])

    def on_cancel_load(self) -> None:
        self._app.models.cancel_load()

    def on_unload(self) -> None:
        self._app.models.unload()

    def on_dismiss_task(self, task: int) -> None:
        self._app.tasks.dismiss(task)

    def on_remove_folder(self, path: str) -> None:
        self._app.catalog.remove_folder(path)

    def on_rescan(self) -> None:
        self._feeds.library.refresh()
        self._feeds.sources.refresh()
