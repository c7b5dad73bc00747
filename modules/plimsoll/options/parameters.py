"""Which sampling applies. Later wins: our defaults, the model's own, a preset, the page's changes, flags."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.options.preset_file import Preset, samplers_of
from plimsoll.options.presets import AUTOMATIC, Presets, is_automatic
from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.settings import SettingsStore

_log = logging.getLogger(__name__)


class Sampling(NamedTuple):
    options: SamplingOptions
    preset: str = AUTOMATIC
    edited: bool = False  # a sampler differs from the preset's

    @property
    def label(self) -> str:
        """For a reply's record."""
        return f"{self.preset} (edited)" if self.edited else self.preset


class Parameters:
    def __init__(self, settings: SettingsStore, presets: Presets, preset_flag: str | None = None) -> None:
        self.presets = presets
        self.choices = 0  # counts the times that every control may have changed
        self._settings = settings
        self._flags = settings.sampling_flags
        self._flagged: Preset | None = None
        if preset_flag is not None:
            self.try_out(preset_flag)

    def try_out(self, name: str) -> None:
        """For this run, as `--preset` does."""
        self._flagged = self._find(name)
        self._settings.try_preset(_name(self._flagged), _replaced_by(self._flagged))
        if self._flagged and self._flagged.notice:
            _log.warning("%s", self._flagged.notice)

    def for_page(self, model: ModelFacts | None) -> Sampling:
        """For Chat, Notebook and Batch."""
        return _combine(model, self.chosen()[0], self._settings.sampling().given())

    def for_programs(self, model: ModelFacts | None, preset: str | None = None) -> Sampling:
        """For the API and the commands, which nothing done on the page may change.

        A request's own `preset` takes the place of `--preset` and of the samplers' flags.
        """
        if preset is None:
            return _combine(model, self._flagged, self._flags)
        found = self._find(preset)
        replaced = _replaced_by(found)
        return _combine(model, found, {key: self._flags[key] for key in self._flags.keys() - replaced})

    def chosen(self) -> tuple[Preset | None, str | None]:
        """The page's preset; or none, and why if its file has gone or is damaged."""
        try:
            return self._find(self._settings.preset or AUTOMATIC), None
        except PlimsollError:
            return None, f"The preset {self._settings.preset} cannot be read, so {AUTOMATIC} applies."

    def choose(self, name: str) -> None:
        """Drops the page's changes to the samplers."""
        preset = self._find(name)
        self._settings.choose_preset(_name(preset), _replaced_by(preset))
        self.choices += 1

    def save(self, name: str, model: ModelFacts | None, replace: bool = False) -> None:
        self.choose(self.presets.save(name, self.for_page(model).options, replace).name)

    def rename(self, name: str, new_name: str) -> None:
        was_chosen = self.presets.get(name) == self.chosen()[0]
        renamed = self.presets.rename(name, new_name)
        if was_chosen:
            self._settings.choose_preset(renamed.name, replaced=())

    def delete(self, name: str) -> None:
        was_chosen = self.presets.get(name) == self.chosen()[0]
        self.presets.delete(name)
        if was_chosen:
            self.choose(AUTOMATIC)

    def _find(self, name: str) -> Preset | None:
        return None if is_automatic(name) else self.presets.get(name)


def _combine(model: ModelFacts | None, preset: Preset | None, changes: Mapping[str, Any]) -> Sampling:
    recommended = dict(model.recommended_sampling) if model else {}
    base = SamplingOptions().updated(preset.values if preset else recommended)
    options = base.updated(changes)
    return Sampling(options, _name(preset) or AUTOMATIC, samplers_of(options) != samplers_of(base))


def _name(preset: Preset | None) -> str | None:
    return preset.name if preset else None


def _replaced_by(preset: Preset | None) -> frozenset[str]:
    return frozenset(preset.values if preset else samplers_of(SamplingOptions()))
