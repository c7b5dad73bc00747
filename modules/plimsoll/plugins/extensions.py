"""The extensions that are on, in their order."""

import importlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from plimsoll.core.errors import PlimsollError
from plimsoll.core.extension_code import forget_modules, import_from
from plimsoll.core.folders import Folders
from plimsoll.extension.handle import Handle
from plimsoll.extension.values import Setting
from plimsoll.options.settings import SettingsStore
from plimsoll.plugins.extension import Extension, list_of
from plimsoll.plugins.finding import OWN_FILE, Found, find_extensions, misplaced

_T = TypeVar("_T")
# From a script.py's folder and its handle to an object with our hooks. Imported only when one is wanted.
_TEXTGEN_ADAPTER = "plimsoll.textgen.adapter:adapt"


class Extensions:
    def __init__(
        self, folders: Folders, settings: SettingsStore, new_handle: Callable[[Extension], Handle]
    ) -> None:
        self.folders = {"Yours": folders.extensions, "Bundled": folders.bundled_extensions}
        self.revision = 0  # grows with every change of state
        self.page_edition = 0  # grows when the user changes which tabs and panels there are
        self._revisions = itertools.count(1)
        self._settings = settings
        self._new_handle = new_handle
        self._lock = threading.RLock()
        self._chosen: dict[str, Extension] = {}  # with those that failed; replaced, never changed

    def found(self) -> dict[str, Found]:
        return find_extensions(self.folders)

    def misplaced(self) -> list[str]:
        return misplaced(self.folders["Yours"])

    def chosen(self) -> list[Extension]:
        return list(self._chosen.values())

    def named(self, name: str) -> Extension | None:
        return self._chosen.get(name)

    def having(self, *hooks: str) -> list[Extension]:
        """Those that are running and have one of these."""
        return [each for each in self._chosen.values() if any(map(each.has, hooks))]

    def gather(self, hook: str, kind: type[_T], **arguments: object) -> list[tuple[Extension, _T]]:
        """All that they offer through a hook that returns a list."""
        return [
            (extension, offer)
            for extension in self.having(hook)
            for offer in extension.call(hook, list_of(kind), **arguments) or ()
        ]

    def start(self, names: Sequence[str]) -> None:
        """For this run only, as a flag does."""
        with self._lock:
            found = self.found() if names else {}
            for name in names:
                self._start(name, found)

    def switch(self, name: str, on: bool) -> None:
        """Saved for the next start. Switching on one that failed reads its files again."""
        with self._lock, self._noting_views():
            if on:
                if name not in (found := self.found()):
                    raise PlimsollError(self._absence(found))
                self._start(name, found)
            elif extension := self._chosen.get(name):
                self._chosen = {key: each for key, each in self._chosen.items() if key != name}
                extension.stop()
            saved = set(self._settings.current.extensions)
            self._save(saved | {name} if on else saved - {name})

    def move(self, name: str, places: int) -> None:
        with self._lock, self._noting_views():
            if name in (order := list(self._chosen)):
                place = max(0, order.index(name) + places)
                order.remove(name)
                order.insert(place, name)
                self._chosen = {key: self._chosen[key] for key in order}
                self._save(set(self._settings.current.extensions))

    def note_change(self) -> None:
        self.revision = next(self._revisions)

    def close(self) -> None:
        for extension in reversed(self.chosen()):
            extension.stop()

    @contextmanager
    def _noting_views(self) -> Iterator[None]:
        def with_views() -> list[Extension]:
            return [each for each in self.chosen() if each.was_written_with("views")]

        before = with_views()
        try:
            yield
        finally:
            self.page_edition += before != with_views()
            self.note_change()

    def _save(self, names: set[str]) -> None:
        order = dict.fromkeys([*self._chosen, *self._settings.current.extensions])
        self._settings.update(extensions=tuple(name for name in order if name in names))

    def _start(self, name: str, found: dict[str, Found]) -> None:
        name = name if name in found else next((key for key in found if key.lower() == name.lower()), name)
        if (earlier := self._chosen.get(name)) and earlier.is_running:
            return
        extension = Extension(found.get(name, Found(name, "Missing")), self.note_change)
        extension.handle = self._new_handle(extension)
        with extension.guard("loading"):
            if name not in found:
                raise PlimsollError(self._absence(found))
            extension.register(self._import(extension))
        extension.declared = extension.call("settings", list_of(Setting)) or ()
        extension.call("setup", bool)
        self._chosen = {**self._chosen, name: extension}
        self.note_change()

    def _import(self, extension: Extension) -> object:
        found = extension.found
        if found.entry_point:
            importlib.invalidate_caches()
            return found.entry_point.load()
        assert found.folder
        if found.is_textgen:
            module, _, name = _TEXTGEN_ADAPTER.partition(":")
            return getattr(importlib.import_module(module), name)(found.folder, extension.handle)
        forget_modules(found.folder)
        return import_from(found.folder, OWN_FILE.removesuffix(".py"))

    def _absence(self, found: dict[str, Found]) -> str:
        others = f" There are: {', '.join(found)}." if found else ""
        absence = f"No extension has that name. Put its folder in {self.folders['Yours']}.{others}"
        return " ".join([absence, *self.misplaced()])
