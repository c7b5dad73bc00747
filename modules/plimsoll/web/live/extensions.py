"""The Extensions tab: what it shows, and what it may ask for."""

from dataclasses import asdict
from weakref import WeakKeyDictionary

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.plugins.extension import Extension, one_of
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.faults import install_advice, missing_requirements
from plimsoll.plugins.finding import Found
from plimsoll.web.extension_views import style_class
from plimsoll.web.live.views import View

_LONGEST_FAULT = 600


class ExtensionListing:
    def __init__(self, extensions: Extensions) -> None:
        self._extensions = extensions
        self._assets: WeakKeyDictionary[Extension, View] = WeakKeyDictionary()

    def read(self) -> View:
        chosen = self._extensions.chosen()
        others = [each for name, each in self._extensions.found().items() if not self._extensions.named(name)]
        return {
            "edition": self._extensions.page_edition,
            "folder": str(self._extensions.folders["Yours"]),
            "misplaced": self._extensions.misplaced(),
            "list": [*map(self._chosen, chosen), *map(_found, others)],
        }

    def _chosen(self, extension: Extension) -> View:
        if extension not in self._assets:
            self._assets[extension] = {hook: extension.call(hook, one_of(str)) for hook in ("css", "js")}
        view = _found(extension.found) | {"chosen": True, "styleClass": style_class(extension)}
        view |= {"on": extension.is_running, "problem": extension.problem, "notices": extension.notices}
        if not extension.is_running:
            return view
        values = extension.handle.settings
        settings = [asdict(each) | {"value": values[each.name]} for each in extension.declared]
        return view | self._assets[extension] | {"settings": settings}


def _found(found: Found) -> View:
    missing = missing_requirements(found.folder) if found.folder else []
    return {
        "name": found.name,
        "description": found.description,
        "facts": [found.source, "Written for textgen" if found.is_textgen else ""],
        "needs": install_advice(found.folder, missing) if found.folder and missing else None,
    }


class ExtensionActions:
    _app: App

    def on_switch_extension(self, name: str, on: bool) -> None:
        self._app.extensions.switch(name, on)

    def on_move_extension(self, name: str, places: int) -> None:
        self._app.extensions.move(name, places)

    def on_rescan_extensions(self) -> None:
        self._app.extensions.note_change()

    def on_change_extension_setting(self, name: str, setting: str, value: bool | int | float | str) -> None:
        extension = self._running(name)
        if not (declared := next((each for each in extension.declared if each.name == setting), None)):
            raise PlimsollError(f"{name} has no setting {setting}. Reload the page.")
        kind, title = type(declared.default), declared.label or declared.name
        value = float(value) if kind is float and type(value) is int else value
        if type(value) is not kind or value != value or (declared.choices and value not in declared.choices):
            wanted = {bool: "on or off", int: "a whole number", float: "a number"}.get(kind, "a text")
            raise PlimsollError(f"{title} must be {' or '.join(declared.choices) or wanted}.")
        extension.handle.save_settings(**{setting: value})

    def on_extension_script_failed(self, name: str, fault: str) -> None:
        if extension := self._app.extensions.named(name):
            extension.fail("its JavaScript", f"{fault[:_LONGEST_FAULT].rstrip('.')}.")

    def _running(self, name: str) -> Extension:
        if (extension := self._app.extensions.named(name)) and extension.is_running:
            return extension
        raise PlimsollError(f"{name} is switched off. Switch it on first.")
