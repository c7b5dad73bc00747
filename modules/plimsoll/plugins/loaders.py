"""The loaders that the extensions offer, in the form that the engine and the catalog take."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.extension.providers import Loader, Needs
from plimsoll.loaders.extension import ExtensionLoader
from plimsoll.loaders.registry import all_loaders
from plimsoll.options.load import LoadOptions
from plimsoll.plugins import loader as heavy_half
from plimsoll.plugins.extension import Extension, list_of, one_of
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.faults import describe_fault, install_advice, missing_requirements
from plimsoll.plugins.offers import checked_code, checked_count, checked_endings, checked_settings

_HOOK = "loaders"


class OfferedLoaders:
    """Needs no lock: at worst, two threads ask the same hook."""

    def __init__(self, extensions: Extensions, on_stop: Callable[[Extension], None]) -> None:
        self._extensions = extensions
        self._on_stop = on_stop
        # Each extension's, with the settings under which it was asked.
        self._known: dict[Extension, tuple[Mapping[str, Any], list[ExtensionLoader]]] = {}

    def current(self) -> Sequence[ExtensionLoader]:
        by_name: dict[str, ExtensionLoader] = {}
        for extension in self._extensions.having(_HOOK):
            loaders = self._of(extension)
            if rival := next((by_name[each.name] for each in loaders if each.name in by_name), None):
                fault = f"The extension {rival.owner.name} has a loader {rival.name} too. Use one of the two."
                extension.fail(f"its hook {_HOOK}", fault)
            else:
                by_name |= {each.name: each for each in loaders}
        return list(by_name.values())

    def _of(self, extension: Extension) -> list[ExtensionLoader]:
        known, settings = self._known.get(extension), extension.handle.settings
        if known and known[0] == settings:
            return known[1]
        loaders = extension.call(_HOOK, functools.partial(_checked, extension)) or []
        self._known[extension] = extension.handle.settings, loaders
        if not known:
            extension.when_stopped(lambda: self._withdraw(extension))
        return loaders

    def _withdraw(self, extension: Extension) -> None:
        self._known.pop(extension, None)
        self._on_stop(extension)


def _checked(extension: Extension, result: Any) -> list[ExtensionLoader]:
    folder = extension.found.folder
    missing = missing_requirements(folder) if folder else []
    loaders = []
    for offer in list_of(Loader)(result):
        name = _checked_name(offer.name)
        if not callable(offer.needs):
            raise PlimsollError(f"The needs of {name} must be a function of a model's path.")
        recipe = heavy_half.Recipe(
            checked_code(extension, offer.vocabulary),
            checked_code(extension, offer.model),
            checked_settings(offer.settings, name),
        )
        loaders.append(
            ExtensionLoader(
                name,
                extension,
                checked_endings(offer.endings),
                _Measurer(extension, offer),
                heavy_half.__name__,
                recipe.as_environment(),
                install_advice(folder, missing) if folder and missing else "",
            )
        )
    return loaders


def _checked_name(name: object) -> str:
    if not (isinstance(name, str) and re.fullmatch("[a-z0-9][a-z0-9._-]{0,39}", name)):
        raise PlimsollError(f"A loader's name has small letters, digits, dots and dashes, unlike {name!r}.")
    if name in (*all_loaders(), "remote") or LoadOptions().updated({"loader": name}).loader != name:
        raise PlimsollError(f"The name {name} has a meaning for --loader already. Choose another.")
    return name


class _Measurer:
    """Asks a loader about each model once, and again when it changes: a slider plans all the time."""

    def __init__(self, extension: Extension, loader: Loader) -> None:
        self._extension = extension
        self._loader = loader
        self._answer = functools.lru_cache(maxsize=4096)(self._ask)

    def __call__(self, path: Path) -> Needs | None:
        try:
            status = path.stat()
        except OSError:
            return None  # such as a model that is still on the hub
        if isinstance(answer := self._answer(path, status.st_size, status.st_ctime_ns), str):
            raise PlimsollError(answer)
        return answer

    def _ask(self, path: Path, *_state: int) -> Needs | str | None:
        extension = self._extension
        if extension.is_running:
            with extension.guard(f"its loader {self._loader.name}"):
                try:
                    needs = self._loader.needs(path)
                except PlimsollError as problem:
                    return describe_fault(problem, None)
                return None if needs is None else _checked_needs(one_of(Needs)(needs))
        return extension.problem or f"The extension {extension.name} is switched off."


def _checked_needs(needs: Needs) -> Needs:
    return Needs(
        checked_count(needs.memory, "Needs.memory"),
        checked_count(needs.per_token, "Needs.per_token"),
        None if needs.context is None else checked_count(needs.context, "Needs.context", least=16),
    )
