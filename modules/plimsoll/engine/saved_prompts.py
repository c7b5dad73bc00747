"""The app's side of the prompt cache on disk: who may use it, its limit, and removing what it holds."""

import contextlib
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import GIB, format_bytes
from plimsoll.options.settings import MOST_CACHE_GIB, SettingsStore
from plimsoll.worker.disk.folder import API, FREE_MARGIN, StateFolder

__all__ = ["API", "CacheUse", "SavedPrompts"]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CacheUse:
    used_bytes: int
    limit_gib: float
    problem: str | None


class SavedPrompts:
    """Any thread may call. A name stands for one chat, one document, or the API."""

    def __init__(self, path: Path, settings: SettingsStore) -> None:
        self.path = path
        self.on_open: Callable[[str], None] = lambda owner: None
        self._opened: str | None = None
        self._folder = StateFolder(path)
        self._settings = settings
        self._lock = threading.Lock()
        self._problem: str | None = None
        with contextlib.suppress(OSError):
            self._folder.sweep()
            self._apply_limit()

    def admit(self, name: str) -> str | None:
        """The owner for a request. After `forget` or `clear`, nothing is written for it any more."""
        with self._lock:
            if not (limit := self._limit):
                return None
            try:
                self._folder.set_limit(limit)
                owner, self._problem = self._folder.admit(name), None
            except OSError as error:
                self._problem = self._describe("write to", error)
                return None
            return owner

    def open(self, name: str | None) -> None:
        """Its next request is likely to come soon."""
        self._opened = name
        if owner := self.opened():
            self.on_open(owner)

    def opened(self) -> str | None:
        """The owner for which a model that has just loaded should read ahead."""
        name = self._opened
        return self._folder.find(name) if name else None

    def forget(self, name: str) -> None:
        with self._lock:
            try:
                self._folder.remove(name)
            except OSError as error:
                self._problem = self._describe("delete from", error)
                _log.warning("%s", self._problem)

    def clear(self) -> int:
        """Returns the bytes that it freed."""
        with self._lock:
            used = self._folder.used()
            try:
                self._folder.clear()
            except OSError as error:
                raise PlimsollError(self._describe("delete from", error)) from error
            self._problem = None
            return used

    def set_limit(self, gib: float) -> None:
        """0 turns it off, and empties it."""
        if not 0 <= gib <= MOST_CACHE_GIB:
            raise PlimsollError(f"The limit must be from 0 to {MOST_CACHE_GIB:,} GiB. 0 turns the cache off.")
        with self._lock:
            try:
                self._settings.update(prompt_cache_gib=float(gib))
            finally:  # a full disk refuses the settings, and this is what makes room on it
                try:
                    self._apply_limit()
                except OSError as error:
                    raise PlimsollError(self._describe("change", error)) from error

    def use(self) -> CacheUse:
        folder, problem = self._folder, self._problem if self._limit else None
        if not problem and self._limit and folder.limit() and not folder.capacity():
            problem = f"Nothing is saved while the disk has less than {format_bytes(FREE_MARGIN)} free."
        return CacheUse(folder.used(), self._settings.current.prompt_cache_gib, problem)

    @property
    def _limit(self) -> int:
        return int(self._settings.current.prompt_cache_gib * GIB)

    def _apply_limit(self) -> None:
        if not self._limit:
            self._folder.clear()
        self._folder.trim(self._limit)
        if self.path.exists():
            self._folder.set_limit(self._limit)

    def _describe(self, action: str, error: OSError) -> str:
        return (
            f"Could not {action} {self.path}: {error.strerror}. "
            "Check the folder's permissions and the disk's room."
        )
