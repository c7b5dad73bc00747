"""The load options that each model keeps in the settings, and which model was loaded last."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from plimsoll.catalog import Catalog
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.engine.backend import LoadedModel
from plimsoll.options.load import LoadOptions
from plimsoll.options.settings import SettingsStore

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.02


class RememberedOptions:
    """Without `remembers`, as for a command, nothing is saved but an override of the memory plan."""

    def __init__(
        self, catalog: Catalog, settings: SettingsStore, flags: LoadOptions, remembers: bool
    ) -> None:
        self._catalog = catalog
        self._settings = settings
        self._flags = flags
        self._remembers = remembers
        # A flag that names an adapter or a projector is for one model: that of --model, or else the first
        # that loads with it. The value is None while the model of --model has yet to be found.
        self._takers: dict[str, Path | None] = {}
        self._flagged: str | None = None
        self._is_being_tried: Callable[[], bool] = lambda: False
        self._lock = threading.Lock()

    def reserve_flags_for(self, name: str) -> None:
        """Before any model loads."""
        self._flagged, self._takers = name, dict.fromkeys(self._flags_for_one_model())

    def note_found(self, name: str, facts: ModelFacts) -> None:
        if name == self._flagged:
            self._takers = dict.fromkeys(self._takers, facts.path)

    def wait_for_turn(self, is_loading: Callable[[], bool]) -> None:
        """Loads try such a flag one at a time, until one has taken it. Each has its own `is_loading`."""
        while is_loading():
            with self._lock:
                if all(name in self._takers for name in self._flags_for_one_model()):
                    return
                if self._is_being_tried is is_loading or not self._is_being_tried():
                    self._is_being_tried = is_loading
                    return
            time.sleep(_POLL_SECONDS)

    def options_for(self, facts: ModelFacts, chosen: LoadOptions | None = None) -> LoadOptions:
        """`chosen` replaces both the saved options and this run's flags, but for the budget."""
        if chosen is None:
            given = self._flags.given().items()
            flags = {name: value for name, value in given if self._takers.get(name, facts.path) == facts.path}
            return LoadOptions().updated(self._saved(facts)).updated(flags)
        return chosen.updated({"memory_budget": self._flags.memory_budget} | chosen.given())

    def note_load(self, model: LoadedModel, chosen: LoadOptions | None, is_chosen: bool) -> None:
        """Flags are for one run, except that an override stays with the model that needed it."""
        for name in self._flags_taken_by(model):
            self._takers.setdefault(name, model.facts.path)
        key, before = self._key(model.facts), self._saved(model.facts)
        options = chosen.given() if chosen is not None and self._remembers else dict(before)
        options.pop("memory_budget", None)
        if model.forced:
            options["force"] = True
        changes: dict[str, object] = {"last_model": key} if self._remembers and is_chosen else {}
        if options != before:
            saved = {**self._settings.current.models, key: options}
            changes["models"] = {name: values for name, values in saved.items() if values}
        try:
            if changes:
                self._settings.update(**changes)
        except PlimsollError as error:
            _log.warning("%s", error)

    def keep(self, facts: ModelFacts, changes: Mapping[str, object]) -> None:
        """Over the model's other options. None makes one automatic again. Raises PlimsollError."""
        options = {
            name: value for name, value in {**self._saved(facts), **changes}.items() if value is not None
        }
        saved = {**self._settings.current.models, self._key(facts): options}
        self._settings.update(models={name: values for name, values in saved.items() if values})

    def _flags_for_one_model(self) -> Iterator[str]:
        if self._flags.lora:
            yield from ("lora", "lora_scale")
        if self._flags.mmproj and self._flags.mmproj.lower() != "none":
            yield "mmproj"

    def _flags_taken_by(self, model: LoadedModel) -> Iterator[str]:
        if self._flags.lora and model.options.lora == self._flags.lora:
            yield from ("lora", "lora_scale")
        if self._flags.mmproj and model.facts.projector and model.options.mmproj == self._flags.mmproj:
            yield "mmproj"

    def _key(self, facts: ModelFacts) -> str:
        listed = any((other.name, other.path) == (facts.name, facts.path) for other in self._catalog.list())
        return facts.name if listed else str(facts.path)

    def _saved(self, facts: ModelFacts) -> dict[str, object]:
        saved = self._settings.current.models
        is_known = facts.name in saved or str(facts.path) in saved  # which spares listing the catalog
        return saved.get(self._key(facts), {}) if is_known else {}
