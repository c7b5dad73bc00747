"""From a name that the user gave to a back end in the pool, with the options remembered for that model."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from plimsoll.catalog import Catalog
from plimsoll.catalog.starters import Starter
from plimsoll.core.errors import BadInput, NoModel, UnknownModel, UnsuitableModel
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.engine.backend import Backend, BackendStatus, LoadedModel
from plimsoll.engine.growth import Growth
from plimsoll.engine.lease import Lease
from plimsoll.engine.listing import Listing, list_models
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.local import LocalBackend
from plimsoll.engine.local_worker import Surroundings
from plimsoll.engine.planner import Planner
from plimsoll.engine.pool import Engine
from plimsoll.engine.remembered import RememberedOptions
from plimsoll.engine.remote.connection import Connection
from plimsoll.engine.room import Room
from plimsoll.engine.saved_prompts import SavedPrompts
from plimsoll.loaders.extension import Owner
from plimsoll.memory.advice import Advice
from plimsoll.memory.alternatives import Alternative
from plimsoll.options.load import LoadOptions
from plimsoll.options.settings import SettingsStore

_FINDING_SECONDS = 1


@dataclass(frozen=True)
class Choice:
    name: str  # what `Models.use` takes
    remote_host: str | None = None  # where its text goes, if not to this program's own workers


class Models:
    """Loading returns at once; `Engine.statuses` shows how it goes, download and conversion included."""

    def __init__(
        self,
        engine: Engine,
        room: Room,
        catalog: Catalog,
        loaders: Loaders,
        planner: Planner,
        settings: SettingsStore,
        flags: LoadOptions,
        remembers: bool,
    ) -> None:
        self.default_options = flags
        self._saved_prompts: SavedPrompts | None = None
        self._engine = engine
        self._catalog = catalog
        self._loaders = loaders
        self._planner = planner
        self._settings = settings
        self._options = RememberedOptions(catalog, settings, flags, remembers)
        self._room = room
        self._growths: dict[Path, Growth] = {}  # of guests
        self._lock = engine.lock
        self.remote = Connection(engine, self._with_template)
        self.remote.options = LoadOptions(n_seq=flags.n_seq)

    def save_prompts_in(self, saved_prompts: SavedPrompts) -> None:
        """For the models that load from now on."""
        self._saved_prompts = saved_prompts
        saved_prompts.on_open = self._read_ahead

    def options_for(self, facts: ModelFacts) -> LoadOptions:
        """Those of its last load from the page, under this run's flags."""
        return self._options.options_for(facts)

    def load(self, name: str, options: LoadOptions | None = None) -> Backend:
        """A catalog name, a path, a hub id or a remote name. `options` replace the remembered ones."""
        if self.remote.has(name):
            return self.remote.choose(name)

        def find(work: Work) -> ModelFacts:
            facts = self._catalog.resolve(name, work)
            self._options.note_found(name, facts)
            return facts

        return self._start(name, find, options)

    def load_flagged(self, name: str) -> Backend:
        """The model of --model, which alone gets --lora and --mmproj."""
        self._options.reserve_flags_for(name)
        return self.load(name)

    def load_listed(self, name: str, options: LoadOptions | None = None) -> Backend:
        """For a name from a request: only a catalog entry will do."""
        if not (facts := self._named(name)):
            raise UnknownModel(f"There is no model “{name}” in the model folders. Name one from the list.")
        return self._start(facts.name, lambda work: facts, options, facts)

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
            for backend in self._engine.backends():
                self._engine.remove(backend)
            self._settings.update(last_model=None)

    def unload_guest(self, name: str) -> None:
        for guest in self._engine.guests():
            if guest.status().name == name:
                self._engine.remove(guest)

    def unload_those_of(self, extension: Owner) -> None:
        """The models that run on its loaders. One that has not loaded stays, to show why it will not."""
        for backend in self._live():
            if (loader := backend.extension_loader) and loader.owner is extension:
                status = backend.status()
                backend.farewell = extension.problem or (
                    f"{status.name} was unloaded, since the extension {extension.name} was switched off. "
                    "Switch it on again, or load another model on the Model tab."
                )
                if status.model:
                    self._engine.remove(backend)
                else:
                    backend.rest(backend.farewell)

    def unload_all(self) -> None:
        self.unload()
        self._engine.close()

    @property
    def remembered(self) -> str | None:
        """The last model that loaded: the default, and the way back after a failed load."""
        return self._settings.current.last_model

    def backend(self) -> Backend:
        """Where the page's next request goes. Raises NoModel or QueueFull."""
        with self._lock:
            self._engine.require_places()
            return self._chosen()

    def use(
        self,
        name: str | None,
        cancel: threading.Event | None = None,
        places: int = 1,
        wake: bool = True,
        exactly: bool = False,
    ) -> Lease:
        """Waits until the model is ready. A name that is not in the catalog means the loaded model.

        `places` is the number of jobs to come. Without `wake`, a resting model stays so: it can count tokens.
        With `exactly`, a name that is not among the `choices` raises UnknownModel.
        """
        if places > (limit := self._engine.queue().limit):
            raise BadInput(
                f"{places:,} replies at once are more than the queue holds ({limit:,}). Ask for fewer."
            )
        self._engine.require_places(places)
        # A name that is a local model's too means that one, since the client may count on its privacy.
        facts = self._named(name) if name and not self.remote.has(name) else None
        remote = self.remote.model_meant(name) if name and not facts else None
        if exactly and not (facts or remote):
            raise UnknownModel(f"There is no model “{name}” any more. Choose one from the list.")
        if facts:
            self._wait_until_the_page_has_found_its_model()
        with self._lock:
            self._engine.require_places(places)
            if remote:
                backend: Backend = self.remote.backend_of(remote)
            else:
                backend = self._backend_of(facts) if facts else self._default() or self._chosen()
            lease = Lease(self._engine, backend, max(1, places), cancel)
        try:
            if wake or not backend.status().model:
                backend.wait_until_ready(cancel)
        except BaseException:
            lease.release()
            raise
        return lease

    def choices(self) -> list[Choice]:
        """Every language model that `use` can give. It asks no server."""
        loaded = (facts for backend in self._live() if (facts := backend.status().facts))
        names = (facts.name for facts in (*self._catalog.list(), *loaded) if not facts.problem)
        remote = [Choice(each.name, each.facts.source) for each in self.remote.listings()]
        return [*map(Choice, dict.fromkeys(names)), *remote]

    def default_status(self) -> BackendStatus | None:
        """Of the model that a request without a name would get, if that is in the pool."""
        return backend.status() if (backend := self._default()) else None

    def listing(self) -> list[Listing]:
        """The default one first."""
        default = self.default_status()
        statuses = [
            each for each in (default, *self._engine.all_statuses()) if each and not each.remote_warning
        ]
        local = list_models(self._catalog.all_models(), statuses, self.options_for, self._planner)
        remote = self.remote.listings()
        first = [each for each in remote if default and each.name == default.name]
        return [*first, *local, *(each for each in remote if each not in first)]

    def _read_ahead(self, owner: str) -> None:
        if isinstance(backend := self._engine.current(), LocalBackend):
            backend.read_ahead(owner)

    def _chosen(self) -> Backend:
        if backend := self._engine.current():
            return backend
        if statuses := self._engine.statuses():
            raise NoModel(f"{statuses[-1].name} is not loaded. {statuses[-1].error}")
        if not (name := self.remembered):
            raise NoModel
        return self._start(name, lambda work: self._catalog.find(name), None)

    def _default(self) -> Backend | None:
        guests = self._engine.by_last_use([guest for guest in self._live() if guest in self._engine.guests()])
        return self._engine.current() or (guests[-1] if guests else None)

    def _live(self) -> list[LocalBackend]:
        """The chosen ones first, newest first."""
        workers = reversed(self._engine.workers())
        return [
            each for each in workers if isinstance(each, LocalBackend) and each.status().state != "failed"
        ]

    def _named(self, name: str) -> ModelFacts | None:
        loaded = (backend.status().facts for backend in self._live())
        facts = next((each for each in loaded if each and each.name == name), None) or self._catalog.named(
            name
        )
        if facts and facts.kind != "language":
            raise UnsuitableModel(f"{facts.name} is an embedding model. Name a model that writes text.")
        if facts and facts.problem:
            raise UnsuitableModel(f"{facts.name} cannot be loaded. {facts.problem}")
        return facts

    def _wait_until_the_page_has_found_its_model(self) -> None:
        """It may be the same one. A download is not waited for."""
        deadline = time.monotonic() + _FINDING_SECONDS
        while (
            (backend := self._engine.current()) and not backend.status().facts and time.monotonic() < deadline
        ):
            time.sleep(0.01)

    def _backend_of(self, facts: ModelFacts) -> Backend:
        for backend in self._live():
            if (found := backend.status().facts) and found.path == facts.path:
                return backend
        if facts.name == self.remembered and not self._engine.backends():
            return self._start(facts.name, lambda work: facts, None, facts)
        growth = self._growths.setdefault(facts.path, Growth(self._planner))
        if self.options_for(facts).n_ctx:
            growth.n_ctx = None
        guest = self._make(facts.name, lambda work: facts, None, facts, growth)
        self._engine.add_guest(guest)
        guest.start()
        return guest

    def _start(
        self,
        name: str,
        find: Callable[[Work], ModelFacts],
        options: LoadOptions | None,
        facts: ModelFacts | None = None,
    ) -> Backend:
        # Before a download, and before the model that is loaded makes way.
        self._loaders.require_known((self.default_options if options is None else options).loader)
        with self._lock:
            if guest := self._guest_loaded_as(name, options):
                self._engine.add(guest)
                self._engine.replace_older(guest)
                if model := guest.status().model:
                    self._options.note_load(model, options, is_chosen=True)
                return guest
            backend = self._make(name, find, options, facts, Growth(self._planner))
            self._engine.add(backend)
        backend.start()
        return backend

    def _guest_loaded_as(self, name: str, options: LoadOptions | None) -> LocalBackend | None:
        for backend in self._live():
            status = backend.status()
            if backend in self._engine.guests() and (status.name, status.state) == (name, "ready"):
                assert status.advice and status.facts
                if status.advice.asked == self._options.options_for(status.facts, options):
                    return backend
        return None

    def _make(
        self,
        name: str,
        find: Callable[[Work], ModelFacts],
        options: LoadOptions | None,
        facts: ModelFacts | None,
        growth: Growth,
    ) -> LocalBackend:
        def on_loaded(model: LoadedModel) -> None:
            self._options.note_load(model, options, is_chosen=backend in self._engine.backends())

        def is_loading() -> bool:
            return backend.status().state == "loading"

        def options_for(found: ModelFacts) -> LoadOptions:
            self._options.wait_for_turn(is_loading)
            return self._options.options_for(found, options)

        surroundings = Surroundings(
            self._loaders, growth, self._room, on_loaded, self._with_template, self._saved_prompts
        )
        backend = LocalBackend(name, find, options_for, surroundings, facts)
        return backend

    def _with_template(self, model: LoadedModel) -> LoadedModel:
        tokenizer = model.tokenizer
        if chosen := self._settings.current.templates.get(model.facts.name):
            tokenizer = replace(tokenizer, chat_template=chosen.source, stop=chosen.stop)
        return replace(model, tokenizer=tokenizer, own_template=model.tokenizer.chat_template)
