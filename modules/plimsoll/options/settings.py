"""settings.yaml: what the user chose on the page, kept for the next start."""

import logging
import re
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pydantic
import yaml

from plimsoll.core.careful_yaml import CarefulLoader
from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

_log = logging.getLogger(__name__)
MOST_CACHE_GIB = 10_000


class ChosenTemplate(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    source: str
    stop: tuple[str, ...] = ()


class Settings(pydantic.BaseModel):
    # Keys from a later version, or from another program, are kept as they are.
    model_config = pydantic.ConfigDict(frozen=True, extra="allow", defer_build=True)

    model_folders: tuple[str, ...] = ()
    last_model: str | None = None
    remote_url: str | None = None  # the last server that the page connected to, to offer it again
    models: dict[str, dict[str, Any]] = {}  # load options, by model
    templates: dict[str, ChosenTemplate] = {}  # by model, in place of its own
    new_chat: dict[str, Any] = {}  # the set-up that a chat starts with
    preset: str | None = None
    sampling: dict[str, Any] = {}  # what was changed on the page, over the preset
    prompt_cache_gib: float = pydantic.Field(default=8, ge=0, le=MOST_CACHE_GIB)  # on disk; 0 is off
    extensions: tuple[str, ...] = ()  # those switched on, in order
    extension_settings: dict[str, dict[str, Any]] = {}


class SettingsStore:
    """Flags win over the file for this run without being written to it, until the page changes them."""

    def __init__(self, path: Path, sampling_flags: Mapping[str, Any] | None = None) -> None:
        self._path = path
        self._lock = threading.RLock()
        self.sampling_flags = SamplingOptions().updated(sampling_flags or {}).given()  # those still in force
        self._tried: tuple[str | None, Collection[str]] | None = None  # by `try_preset`
        self.problem: str | None = None  # why the file is neither used nor written
        self._unsaved: dict[str, Any] = {}
        self.current = self._stored("defaults apply and changes are not saved") or Settings()
        self._last_saved = self.current

    def update(self, **changes: Any) -> None:
        """The file's other keys stay as they are now: a hand or a second Plimsoll may have changed them."""
        with self._lock:
            self.current = self.current.model_copy(update=changes)
            self._unsaved |= changes
            if not self.problem and (stored := self._stored("changes are not saved")):
                merged = {
                    name: _with_others_entries(name, value, self._last_saved, stored)
                    for name, value in self._unsaved.items()
                }
                values = stored.model_copy(update=merged).model_dump(mode="json", exclude_defaults=True)
                write_atomically(self._path, yaml.safe_dump(values, allow_unicode=True, sort_keys=False))
                self._unsaved, self._last_saved = {}, self.current

    def try_out(self, **changes: Any) -> None:
        """As a flag does: the file gets one of these only if the page changes it."""
        with self._lock:
            self._last_saved = self.current = self.current.model_copy(update=changes)

    @property
    def preset(self) -> str | None:
        return self._tried[0] if self._tried else self.current.preset

    def sampling(self) -> SamplingOptions:
        """Those that count as given are what is set over the preset."""
        with self._lock:
            saved, flags = self._saved_sampling(), self.sampling_flags
        return SamplingOptions().updated(saved).updated(flags)

    def change_sampling(self, changes: Mapping[str, Any]) -> None:
        checked = SamplingOptions().updated(changes).given()
        with self._lock:
            values = self._saved_sampling() | checked
            SamplingOptions().updated(values).updated(_without(self.sampling_flags, checked))
            self._save_sampling(self.preset, values, checked)

    def choose_preset(self, name: str | None, replaced: Collection[str]) -> None:
        """The options in `replaced` follow it from now on."""
        with self._lock:
            self._save_sampling(name, _without(self._saved_sampling(), replaced), replaced)

    def try_preset(self, name: str | None, replaced: Collection[str]) -> None:
        """As a flag does: the file keeps its own preset until the page changes something."""
        self._tried = (name, replaced)

    def _stored(self, otherwise: str) -> Settings | None:
        try:
            return _read(self._path)
        except PlimsollError as error:
            self.problem = f"{error} Until it is mended or deleted and Plimsoll is restarted, {otherwise}."
            _log.warning("%s", self.problem)
            return None

    def _saved_sampling(self) -> dict[str, Any]:
        saved = SamplingOptions().updated(self.current.sampling).given()
        return _without(saved, self._tried[1] if self._tried else ())

    def _save_sampling(self, preset: str | None, values: dict[str, Any], unflagged: Collection[str]) -> None:
        self._tried, self.sampling_flags = None, _without(self.sampling_flags, unflagged)
        self.update(preset=preset, sampling=values)


def _with_others_entries(name: str, value: Any, known: Settings, stored: Settings) -> Any:
    """Keeps what another process, such as an import, has added since this one read it."""
    if name == "model_folders":
        added = (each for each in stored.model_folders if each not in known.model_folders)
        return tuple(dict.fromkeys([*value, *added]))
    if name == "preset" and value == known.preset:  # it is saved along with any sampler
        return stored.preset
    if isinstance(value, dict) and name in Settings.model_fields:
        return {
            key: each for key, each in getattr(stored, name).items() if key not in getattr(known, name)
        } | value
    return value


def _without(values: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def read_yaml_mapping(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(path.read_bytes(), CarefulLoader)
    except OSError as error:
        raise PlimsollError(f"Could not read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        # A password that starts with * or ! is taken for one of these, and would be quoted.
        problem = re.sub(r"""(alias|tag|tag handle) ['"].*""", r"\1", str(error.problem))
        raise PlimsollError(f"{path}{line} is not valid YAML: {problem}.") from None
    except (yaml.YAMLError, ValueError):
        raise PlimsollError(f"{path} is not valid YAML in UTF-8.") from None
    except RecursionError:
        raise PlimsollError(f"{path} is nested too deeply to be read.") from None
    if not isinstance(values, dict | None):
        raise PlimsollError(f"{path} must hold lines of the form `name: value`.")
    return {str(key): value for key, value in (values or {}).items()}


def _read(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    values = {key: value for key, value in read_yaml_mapping(path).items() if value is not None}
    try:
        settings = Settings.model_validate(values)
        SamplingOptions().updated(settings.sampling)
        for options in settings.models.values():
            LoadOptions().updated(options)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise PlimsollError(f"In {path}, {first['loc'][0]} is wrong: {first['msg'].lower()}.") from None
    except PlimsollError as error:
        raise PlimsollError(f"In {path}: {error}") from None
    return settings
