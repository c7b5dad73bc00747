"""Builds the one App, and hands each part what it needs."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from plimsoll.batches.service import Batches
from plimsoll.catalog import Catalog
from plimsoll.catalog.adapters.shelf import AdapterShelf
from plimsoll.characters.library import Library
from plimsoll.chats.attachments.planner import DocumentPlanner
from plimsoll.chats.attachments.service import Attachments
from plimsoll.chats.comparing.seats import Seats
from plimsoll.chats.database import Database
from plimsoll.chats.extended import ExtendedPlanner, pass_greetings
from plimsoll.chats.functions.service import Functions
from plimsoll.chats.service import Chats
from plimsoll.chats.setup import ChatSetup, cast_for, setup_for_new_chats
from plimsoll.chats.story import Stories
from plimsoll.chats.turn import plan_turn
from plimsoll.core.folders import Folders
from plimsoll.core.traffic import Traffic
from plimsoll.documents.reading.offered import read_as_offered
from plimsoll.documents.service import Analyses
from plimsoll.engine.embeddings import Embeddings
from plimsoll.engine.extension_workers import ExtensionWorkers
from plimsoll.engine.hub import Hub
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.models import Models
from plimsoll.engine.planner import Planner
from plimsoll.engine.pool import Engine
from plimsoll.engine.protection import describe_worker
from plimsoll.engine.queue_limit import QUEUE_LIMIT
from plimsoll.engine.room import Room
from plimsoll.engine.saved_prompts import SavedPrompts
from plimsoll.engine.tasks import Tasks
from plimsoll.engine.watch import Watch
from plimsoll.memory.hardware import read_hardware
from plimsoll.memory.monitor import Monitor
from plimsoll.notebook.service import Notebook
from plimsoll.options.load import LoadOptions
from plimsoll.options.parameters import Parameters
from plimsoll.options.presets import Presets
from plimsoll.options.settings import SettingsStore
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.handle import ExtensionHandle, Host
from plimsoll.plugins.loaders import OfferedLoaders
from plimsoll.prompts.renderer import Renderer
from plimsoll.prompts.template_choices import TemplateChoices
from plimsoll.tuning.service import Tuner
from plimsoll.tuning.stand import Stand


class Runtime:
    """What it takes to run a model. A command can use it beside a running App, whose data it leaves alone."""

    _remembers_model = False

    def __init__(
        self,
        folders: Folders,
        load_flags: LoadOptions | None = None,
        sampling_flags: Mapping[str, Any] | None = None,
        queue_limit: int = QUEUE_LIMIT,
    ) -> None:
        self.folders = folders
        self.hardware = read_hardware()
        flags = dict(sampling_flags or {})
        preset = flags.pop("preset", None)
        self.settings = SettingsStore(folders.settings, flags)
        self.parameters = Parameters(self.settings, Presets(folders.presets, folders.shipped_presets), preset)
        self.loaders = Loaders(self.hardware, folders.cache)
        self.catalog = Catalog(folders, self.settings, lambda: self.loaders.offered())
        self.engine = Engine(queue_limit)
        self.room = Room(self.engine)
        self.adapters = AdapterShelf(folders, self.catalog)
        self.planner = Planner(
            self.loaders, self.engine.all_statuses, self.catalog.find, self.adapters, folders.projectors
        )
        self.models = Models(
            self.engine,
            self.room,
            self.catalog,
            self.loaders,
            self.planner,
            self.settings,
            load_flags or LoadOptions(),
            self._remembers_model,
        )
        self.embeddings = Embeddings(
            self.engine, self.room, self.catalog, self.loaders, self.planner, self.models.default_options
        )
        self.hub = Hub(self.catalog, self.planner, self.models, self.settings, self.engine.all_statuses)
        self.stand = Stand(self.engine, self.room, self.loaders, self.planner)
        self.renderer = Renderer()
        self.analyses = Analyses(folders.data / "notes.db", self.renderer, self.embeddings)
        workers = ExtensionWorkers(self.engine, self.room, self.planner, self.models.default_options)
        host = Host(
            folders.extension_storage, self.settings, self.parameters, self.models, self.renderer, workers
        )
        self.extensions = Extensions(folders, self.settings, partial(ExtensionHandle, host))
        self.loaders.offered = OfferedLoaders(self.extensions, self.models.unload_those_of).current
        self.readers = partial(read_as_offered, self.extensions)

    def start_extensions(self, names: Sequence[str]) -> None:
        """Only then can --loader be checked, since it may name one of theirs."""
        self.extensions.start(names)
        self.loaders.require_known(self.models.default_options.loader)

    def close(self) -> None:
        """Ends every child process."""
        self.extensions.close()
        self.engine.close()
        self.models.remote.disconnect()
        self.loaders.close()
        self.renderer.close()
        self.analyses.close()


class App(Runtime):
    _remembers_model = True

    def __init__(
        self,
        folders: Folders,
        load_flags: LoadOptions | None = None,
        sampling_flags: Mapping[str, Any] | None = None,
        idle_minutes: float = 0,
        queue_limit: int = QUEUE_LIMIT,
    ) -> None:
        super().__init__(folders, load_flags, sampling_flags, queue_limit)
        backend, sampling = self.models.backend, self.parameters.for_page
        self._database = Database(folders.database)
        self.saved_prompts = SavedPrompts(folders.prompt_cache, self.settings)
        self.models.save_prompts_in(self.saved_prompts)
        self.library = Library(folders.data)
        ordinary = partial(plan_turn, renderer=self.renderer, library=self.library)
        self.functions = Functions(self.extensions, folders)
        reading = DocumentPlanner(self.functions.planner(ordinary), self.analyses)
        planner = ExtendedPlanner(reading, self.extensions, self.library)
        self.seats = Seats(self.models, self.engine)
        self.chats = Chats(
            self._database, backend, planner, sampling, self._new_setup, self.saved_prompts, self.seats
        )
        self.attachments = Attachments(self.chats, self.analyses, self.engine.current, sampling, self.readers)
        self.stories = Stories(self.chats, backend, self.renderer, self.library)
        self.templates = TemplateChoices(folders.data / "instruction-templates", self.settings, self.renderer)
        self.notebook = Notebook(self._database, backend, sampling, self.saved_prompts, self.extensions)
        self.batches = Batches(folders.data / "batches", backend, self.renderer, sampling, self.extensions)
        self.tasks = Tasks()
        self.tuner = Tuner(self.engine, self.models, self.catalog, self.stand)
        self.traffic = Traffic()
        self.monitor = Monitor(self.hardware, lambda: describe_worker(self.engine))
        self.watch = Watch(self.engine, self.models, self.planner, idle_minutes)
        self.monitor.listen(self.watch.observe)

    def greet(self, chat_id: str) -> None:
        """Gives a chat that has not begun the greetings of its character."""
        self.chats.greet(chat_id, cast_for(self.chats.setup(chat_id), self.library).greetings)
        pass_greetings(self.chats, chat_id, self.extensions, self.library, self.parameters.for_page)

    def _new_setup(self) -> ChatSetup:
        return setup_for_new_chats(self.settings.current.new_chat, self.library)

    def close(self) -> None:
        """Saves replies in progress first."""
        self.tuner.close()
        self.stories.close()
        self.chats.close()
        self.notebook.close()
        self.batches.stop()
        self.tasks.close()
        self.watch.close()
        super().close()
        self.monitor.close()
        self._database.close()
