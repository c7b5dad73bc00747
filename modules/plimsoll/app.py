"""Builds the one App, and hands each part what it needs."""

from collections.abc import Mapping
from typing import Any

from plimsoll.catalog import Catalog
from plimsoll.chats.database import Database
from plimsoll.chats.notebook import Notebook
from plimsoll.chats.service import Chats
from plimsoll.core.folders import Folders
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.models import Models
from plimsoll.engine.pool import Engine
from plimsoll.engine.tasks import Tasks
from plimsoll.memory.hardware import read_hardware
from plimsoll.memory.monitor import Monitor
from plimsoll.options.load import LoadOptions
from plimsoll.options.settings import SettingsStore
from plimsoll.prompts.renderer import Renderer


class App:
    def __init__(
        self,
        folders: Folders,
        load_flags: LoadOptions | None = None,
        sampling_flags: Mapping[str, Any] | None = None,
    ) -> None:
        self.folders = folders
        self.hardware = read_hardware()
        self.settings = SettingsStore(folders.settings, sampling_flags)
        self.catalog = Catalog(folders, self.settings)
        self.loaders = Loaders(self.hardware, folders.cache)
        self.engine = Engine()
        self.tasks = Tasks()
        self.models = Models(
            self.engine, self.catalog, self.loaders, self.settings, load_flags or LoadOptions()
        )
        self.monitor = Monitor()
        self._renderer = Renderer()
        self._database = Database(folders.database)
        self.chats = Chats(self._database, self.models.backend, self._renderer, self.settings.sampling)
        self.notebook = Notebook(self._database, self.models.backend, self.settings.sampling)

    def close(self) -> None:
        """Saves replies in progress, then ends every child process."""
        self.chats.close()
        self.notebook.close()
        self.tasks.close()
        self.engine.close()
        self.loaders.close()
        self._renderer.close()
        self.monitor.close()
        self._database.close()
