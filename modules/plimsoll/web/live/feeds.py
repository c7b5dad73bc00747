"""What one page is told. A feed remembers what it has said, and says only what is new."""

import time
from collections.abc import Callable
from typing import Protocol

from plimsoll.app import App
from plimsoll.web.batch import describe_batch
from plimsoll.web.live import views
from plimsoll.web.live.chat_views import ChatListFeed
from plimsoll.web.live.extensions import ExtensionListing
from plimsoll.web.live.history import HistoryFeed
from plimsoll.web.live.indicators import diagnosis, indicators
from plimsoll.web.live.notebook_feeds import DocumentFeed, PreviewFeed, TokenFeed, document_list
from plimsoll.web.live.parameters import parameters
from plimsoll.web.live.plan_feeds import PlanFeed, VerdictFeed
from plimsoll.web.live.remote import describe_remote
from plimsoll.web.live.setup_views import SetupFeed
from plimsoll.web.live.source_views import prompt_cache, sources
from plimsoll.web.live.traffic import describe_traffic
from plimsoll.web.live.transcript import TranscriptFeed
from plimsoll.web.live.tuning import tuning

_FEW_CORES = 4
_DOZES_AFTER_SECONDS = 10
_DOZING_INTERVAL = 2.0


class Feed(Protocol):
    interval: float  # seconds between polls

    def poll(self) -> object:
        """News for the page, or None. Called on one thread at a time."""


class Feeds:
    def __init__(self, app: App) -> None:
        self._app = app
        self._stirred_at = time.monotonic()
        self.transcript = TranscriptFeed(app.chats)
        self.chat_list = ChatListFeed(app.chats)
        self.setup = SetupFeed(app)
        self.library = Snapshot(0.5, lambda: views.library(app), key=lambda: _library_key(app))
        self.history = HistoryFeed(lambda: app.monitor.history)
        self.sources = Snapshot(0.5, lambda: sources(app), key=lambda: _library_key(app))
        self.notebook = DocumentFeed(app.notebook)
        self.plan = PlanFeed(app)
        self.verdicts = VerdictFeed(app, self.plan)
        self.by_name: dict[str, Feed] = {
            "plan": self.plan,
            "transcript": self.transcript,
            "setup": self.setup,
            "library": self.library,
            "verdicts": self.verdicts,
            "sources": self.sources,
            "promptCache": Snapshot(2.0, lambda: prompt_cache(app)),
            "notebook": self.notebook,
            "notebooks": Snapshot(0.5, lambda: document_list(app), key=lambda: app.notebook.list_revision),
            "notebookTokens": TokenFeed(app, self.notebook),
            "notebookPreview": PreviewFeed(self.notebook),
            "batch": Snapshot(0.25, lambda: describe_batch(app.batches), key=app.batches.view),
            "chats": self.chat_list,
            "engine": Snapshot(0.2, lambda: views.engine(app)),
            "remote": Snapshot(0.5, lambda: describe_remote(app)),
            "parameters": Snapshot(0.5, lambda: parameters(app)),
            "loaders": Snapshot(1.0, lambda: views.loaders(app)),
            "tasks": Snapshot(0.25, lambda: views.tasks(app)),
            "tuning": Snapshot(0.25, lambda: tuning(app.tuner), key=lambda: _tuning_key(app)),
            "memory": Snapshot(1.0, lambda: indicators(app.monitor.latest, app.watch.view())),
            "diagnosis": Snapshot(0.5, lambda: diagnosis(app.watch.view())),
            "history": self.history,
            "extensions": Snapshot(1.0, ExtensionListing(app.extensions).read, lambda: _extensions_key(app)),
            "traffic": Snapshot(1.0, lambda: describe_traffic(app.traffic)),
        }

    def stir(self) -> bool:
        """Notes that something has happened. Gives whether the quick feeds may have been dozing."""
        was_still, self._stirred_at = self._is_still(), time.monotonic()
        return was_still

    def interval_of(self, feed: Feed) -> float:
        """Quick feeds doze while nothing happens, which spares a battery.

        Where the model works on the few cores that also draw the page, they slow to half.
        """
        if not is_quick(feed):
            return feed.interval
        backend = self._app.engine.current()
        if not (backend and backend.activity().running):
            return _DOZING_INTERVAL if self._is_still() else feed.interval
        model = backend.status().model
        shares_cores = model and model.device == "CPU" and self._app.hardware.usable_cores <= _FEW_CORES
        return feed.interval * (2 if shares_cores else 1)

    def _is_still(self) -> bool:
        return time.monotonic() - self._stirred_at > _DOZES_AFTER_SECONDS


def is_quick(feed: Feed) -> bool:
    """The others, such as the memory's, have news all the time."""
    return feed.interval < 1


class Snapshot:
    """A small value, sent whole when it changes. A costly one is read only when its `key` changes."""

    def __init__(
        self, interval: float, read: Callable[[], object], key: Callable[[], object] = object
    ) -> None:
        self.interval = interval
        self._read = read
        self._key = key
        self._refreshes = 0
        self._read_at: object = None
        self._sent: object = None

    def refresh(self) -> None:
        self._refreshes += 1

    def poll(self) -> object:
        key = (self._key(), self._refreshes)
        if key == self._read_at:
            return None
        value, self._read_at = self._read(), key
        if value == self._sent:
            return None
        self._sent = value
        return value


def _extensions_key(app: App) -> object:
    return app.extensions.revision, app.settings.current.extension_settings


def _tuning_key(app: App) -> object:
    return app.tuner.status, app.tuner.can_undo


def _library_key(app: App) -> object:
    """Changes whenever Plimsoll itself may have added models or taken them away."""
    return (
        app.settings.current.model_folders,
        [(task.id, task.state) for task in app.tasks.statuses()],
        [(backend.name, backend.state) for backend in app.engine.all_statuses()],
    )
