"""From a name that the user gave to a back end in the pool, with the options remembered for that model."""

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
from plimsoll.engine.local import LocalBackend, Surroundings
from plimsoll.engine.planner import Planner
from plimsoll.engine.pool import Engine
from plimsoll.memory.advice import Advice
from plimsoll.memory.alternatives import Alternative
from plimsoll.options.load import LoadOptions
from plimsoll.options.settings import SettingsStore

_log = logging.getLogger(__name__)


class Models:
    """Loading returns at once; `Engine.statuses` shows how it goes, download and conversion included.

    Without `remembers`, as for a command, nothing is saved but an override of the memory plan.
    """

    def __init__(
        self,
        engine: Engine,
        catalog: Catalog,
        loaders: Loaders,
        planner: Planner,
        settings: SettingsStore,
        flags: LoadOptions,
        remembers: bool,
    ) -> None:
        self.default_options = flags
        self._engine = engine
        self._catalog = catalog
        self._loaders = loaders
        self._planner = planner
        self._settings = settings
        self._remembers = remembers
        self._lock = threading.RLock()

    def options_for(self, facts: ModelFacts) -> LoadOptions:
        """Those of its last load from the page, under this run's flags."""
        return LoadOptions().updated(self._saved(facts)).updated(self.default_options.given())

    def load(self, name: str, options: LoadOptions | None = None) -> Backend:
        """`name` is a catalog name, a path or a hub id. `options` replace the remembered ones."""
        return self._start(name, lambda work: self._catalog.resolve(name, work), options)

    def load_starter(self, starter: Starter) -> Backend:
        def fetch(work: Work) -> ModelFacts:
            return self._catalog.fetch_starter(starter, work, self._loaders.wait_until_usable)

        return self._start(starter.title, fetch, None)

    def load_alternative(self, advice: Advice, alternative: Alternative) -> Backend:
        facts, quant = advice.subject.facts, alternative.quant
        options = advice.asked.updated(alternative.changes)
        if quant:
            return self._start(
                f"{facts.name} as {quant}", lambda work: self._catalog.in_quant(facts, quant, work), options
            )
        return self._start(facts.name, lambda work: facts, options)

    def cancel_load(self) -> None:
        """Does nothing if the load has just ended."""
        with self._lock:
            if (backend := self._engine.current()) and backend.status().state == "loading":
                self._engine.remove(backend)

    def unload(self) -> None:
        """The next start then loads nothing by itself."""
        with self._lock:
            self._engine.close()
            self._settings.update(last_model=None)

    @property
    def remembered(self) -> str | None:
        """The last model that loaded: the default, and the way back after a failed load."""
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
            return self.load(self.remembered)

    def _start(self, name: str, find: Callable[[Work], ModelFacts], options: LoadOptions | None) -> Backend:
        def settle(facts: ModelFacts) -> LoadOptions:
            if options is None:
                return self.options_for(facts)
            return options.updated({"memory_budget": self.default_options.memory_budget} | options.given())

        surroundings = Surroundings(
            self._loaders,
            self._planner,
            self._engine.make_room_for,
            lambda model: self._remember(model, options),
        )
        backend = LocalBackend(name, find, settle, surroundings)
        with self._lock:
            self._engine.add(backend)
        backend.start()
        return backend

    def _key(self, facts: ModelFacts) -> str:
        listed = any((other.name, other.path) == (facts.name, facts.path) for other in self._catalog.list())
        return facts.name if listed else str(facts.path)

    def _saved(self, facts: ModelFacts) -> dict[str, object]:
        saved = self._settings.current.models
        is_known = facts.name in saved or str(facts.path) in saved  # which spares listing the catalog
        return saved.get(self._key(facts), {}) if is_known else {}

    def _remember(self, model: LoadedModel, chosen: LoadOptions | None) -> None:
        """Flags are for one run, except that an override stays with the model that needed it."""
        key, before = self._key(model.facts), self._saved(model.facts)
        options = chosen.given() if chosen is not None and self._remembers else dict(before)
        options.pop("memory_budget", None)
        if model.forced:
            options["force"] = True
        changes: dict[str, object] = {"last_model": key} if self._remembers else {}
        if options != before:
            saved = {**self._settings.current.models, key: options}
            changes["models"] = {name: values for name, values in saved.items() if values}
        try:
            if changes:
                self._settings.update(**changes)
        except PlimsollError as error:
            _log.warning("%s", error)
