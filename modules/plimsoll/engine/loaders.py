"""Which loaders work on this computer, kept current while the set-up program installs them."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.setup_status import PartStatus, read_setup_status
from plimsoll.core.work import Work
from plimsoll.engine.probing import Prober
from plimsoll.loaders.extension import ExtensionLoader
from plimsoll.loaders.light import Loader
from plimsoll.loaders.registry import Choice, all_loaders, choose_loader, loader_named
from plimsoll.loaders.state import LoaderState


class Loaders:
    """With `cache` None, every loader is probed afresh."""

    def __init__(self, hardware: Hardware, cache: Path | None, environment: Path | None = None) -> None:
        self.hardware = hardware
        self.cache_folder = cache
        self.offered: Callable[[], Sequence[ExtensionLoader]] = tuple  # by the extensions that are on
        self._own = all_loaders()
        self._environment = environment
        self._prober = Prober(hardware, cache)
        self._lock = threading.Lock()
        # Each answer, with the set-up status for which it was asked.
        self._known: dict[str, tuple[PartStatus | None, LoaderState]] = {}

    @property
    def by_name(self) -> Mapping[str, Loader]:
        """As of now."""
        return self._own | {loader.name: loader for loader in self.offered()}

    def named(self, name: str) -> Loader:
        return loader_named(name, self.by_name)

    def require_known(self, name: str | None) -> None:
        if name:
            self.named(name)

    def states(self) -> list[LoaderState]:
        """Never waits."""
        parts = read_setup_status(self._environment)
        return [self._state(loader, parts.get(name)) for name, loader in self.by_name.items()]

    def checked_states(self) -> list[LoaderState]:
        """Waits for the probes, but not for an installation."""
        parts = read_setup_status(self._environment)
        while any(state.pending and not _installing(parts.get(state.name)) for state in self.states()):
            time.sleep(0.05)
        return self.states()

    def state(self, name: str) -> LoaderState:
        """Never waits."""
        return self._state(self.named(name), read_setup_status(self._environment).get(name))

    def option_names(self, loader: str) -> tuple[str, ...]:
        return self.named(loader).option_names

    def choose(self, facts: ModelFacts, requested: str | None) -> Choice:
        """Never waits: a pending loader counts as usable."""
        parts, loaders = read_setup_status(self._environment), self.by_name
        states = {
            name: self._state(loader, parts.get(name))
            for name, loader in loaders.items()
            if requested in (name, None) and not loader.refusal(facts)
        }
        return choose_loader(facts, requested, self.hardware, states, loaders)

    def second_choice(self, facts: ModelFacts, failed: str, work: Work) -> str | None:
        """Another loader that suits this model and this computer, and works."""
        for name, loader in self.by_name.items():
            suits = (
                name != failed
                and not loader.refusal(facts)
                and loader.preference(facts, self.hardware)[0] > 0
            )
            if suits and self.wait_until_usable(name, work):
                return name
        return None

    def wait_for_choice(self, facts: ModelFacts, requested: str | None, work: Work) -> Choice:
        """A loader that failed its probe gets another chance, since memory may only have been short."""
        with self._lock:
            self._known = {
                name: known for name, known in self._known.items() if known[1].usable or known[1].pending
            }
        while True:
            choice = self.choose(facts, requested)
            if self.wait_until_usable(choice.loader, work):
                return choice

    def wait_until_usable(self, name: str, work: Work) -> bool:
        """Waits while it is pending."""
        while (state := self.state(name)).pending:
            work.report(state.reason)
            time.sleep(0.05)
        return state.usable

    def close(self) -> None:
        self._prober.close()

    def _state(self, loader: Loader, part: PartStatus | None) -> LoaderState:
        if isinstance(loader, ExtensionLoader):
            return loader.state
        name = loader.name
        if part and _installing(part):
            return LoaderState(name, False, part.message or f"Installing {name}", pending=True)
        with self._lock:
            if name not in self._known or self._known[name][0] != part:
                self._known[name] = (part, LoaderState(name, False, f"Checking {name}", pending=True))
                threading.Thread(target=self._check, args=[name, part], daemon=True).start()
            return self._known[name][1]

    def _check(self, name: str, part: PartStatus | None) -> None:
        try:
            state = self._prober.check(self._own[name], part)
        except Exception as error:
            state = LoaderState(name, False, f"It could not be checked ({error}). Try again.")
        with self._lock:
            if self._known[name][0] == part:
                self._known[name] = (part, state)


def _installing(part: PartStatus | None) -> bool:
    return part is not None and part.state == "installing"
