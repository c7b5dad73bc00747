"""From a name that the user gave to a back end in the pool."""

import logging
import threading
from collections.abc import Callable

from plimsoll.catalog import Catalog
from plimsoll.catalog.starters import Starter
from plimsoll.core.errors import NoModel, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.local import LocalBackend
from plimsoll.engine.pool import Engine
from plimsoll.options.load import LoadOptions
from plimsoll.options.settings import SettingsStore

_log = logging.getLogger(__name__)


class Models:
    """Loading returns at once; `Engine.statuses` shows how it goes, download and conversion included."""

    def __init__(
        self,
        engine: Engine,
        catalog: Catalog,
        loaders: Loaders,
        settings: SettingsStore,
        flags: LoadOptions,
        remembers: bool,
    ) -> None:
        self.default_options = flags
        self._engine = engine
        self._catalog = catalog
        self._loaders = loaders
        self._settings = settings
        self._remembers = remembers
        self._lock = threading.RLock()

    def load(self, name: str, options: LoadOptions | None = None) -> Backend:
        """`name` is a catalog name, a path or a hub id."""
        return self._start(
            name, lambda work: self._catalog.resolve(name, work), options or self.default_options
        )

    def load_starter(self, starter: Starter) -> Backend:
        def fetch(work: Work) -> ModelFacts:
            return self._catalog.fetch_starter(starter, work, self._loaders.wait_until_usable)

        return self._start(starter.title, fetch, self.default_options)

    def unload(self) -> None:
        """Cancels a load in progress; otherwise unloads, and forgets the model for the next start."""
        with self._lock:
            backend = self._engine.current()
            if backend and backend.status().state == "loading":
                self._engine.remove(backend)
            else:
                self._engine.close()
                self._settings.update(last_model=None, last_load={})

    @property
    def remembered(self) -> str | None:
        """The model of the last run, which `backend` loads when there is no other."""
        return self._settings.current.last_model

    def backend(self) -> Backend:
        """Where the next request goes. Raises NoModel."""
        with self._lock:
            if backend := self._engine.current():
                return backend
            if statuses := self._engine.statuses():
                raise NoModel(f"{statuses[-1].name} is not loaded. {statuses[-1].error}")
            if not self.remembered:
                raise NoModel
            options = LoadOptions().updated(self._settings.current.last_load)
            return self.load(self.remembered, options.updated(self.default_options.given()))

    def _start(self, name: str, find: Callable[[Work], ModelFacts], options: LoadOptions) -> Backend:
        def remember(model: LoadedModel) -> None:
            if not self._remembers:
                return
            listed = any(facts.name == model.facts.name for facts in self._catalog.list())
            try:
                self._settings.update(
                    last_model=model.facts.name if listed else str(model.facts.path),
                    last_load=options.given(),
                )
            except PlimsollError as error:
                _log.warning("%s", error)

        backend = LocalBackend(name, find, options, self._loaders, self._engine.make_room_for, remember)
        with self._lock:
            self._engine.add(backend)
        backend.start()
        return backend
