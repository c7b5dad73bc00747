"""What moves between the prefix cache's slots and the disk, and when."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from plimsoll.core.units import MIB
from plimsoll.memory.hardware import read_ram
from plimsoll.worker.disk.entry import Entry, Interrupted, Tokens
from plimsoll.worker.disk.store import Store
from plimsoll.worker.prefix_cache import PrefixCache, Slot

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Policy:
    shortest: int = 256  # fewer tokens are read again about as quickly
    least_gain: int = 32  # in tokens, for writing an entry or reading one
    # The least part of an entry that must be new: to write it, to write it at the last chance, to read it.
    new_part: float = 1 / 16
    new_part_at_exit: float = 1 / 64
    useful_part: float = 1 / 8
    quiet_seconds: float = 2  # a copy holds up the next request, and a client's comes at once
    largest_in_passing: int = 512 * MIB  # a copy for which a request may be kept waiting
    spare_ram: float = 1 / 10  # must be left beside a copy


class DiskTier:
    """At most one copy of a state is in memory at a time. `token_bytes` is a first guess at their size.

    An export may lack the tokens that have left a sliding `window`, even where the model's cache keeps them.
    """

    def __init__(
        self,
        cache: PrefixCache,
        store: Store,
        token_bytes: float,
        window: int | None = None,
        policy: Policy | None = None,
        ram: Callable[[], tuple[int, int]] = read_ram,
    ) -> None:
        self.wanted: str | None = None  # the owner whose entry is to be read ahead of its next request
        self._cache = cache
        self._store = store
        self._token_bytes = token_bytes
        self._window = window
        self._policy = policy or Policy()
        self._ram = ram
        cache.tier = self

    def fetch(self, tokens: Sequence[int]) -> None:
        """Puts the entry with the longest start of `tokens` in an idle slot, if that beats what they hold."""
        if len(tokens) < self._policy.least_gain or not (entries := self._store.entries()):
            return
        wanted, held = np.array(tokens, np.int32), self._cache.reusable(tokens)
        usable = {entry: self._usable(entry, wanted) for entry in entries}
        for entry in sorted(usable, key=lambda each: (-usable[each], len(each.tokens))):
            if self._pays(entry, usable[entry] - held) and self._bring(entry, lambda: False):
                return

    def before_losing(self, slot: Slot) -> None:
        if slot.unsaved and len(slot.tokens) * self._token_bytes <= self._policy.largest_in_passing:
            self._save(slot, self._policy.new_part, at_leisure=False)

    def use_idle_time(self, has_message: Callable[[float], bool]) -> None:
        """Returns when a message has come, or nothing is left to start. `has_message` waits so long."""
        self._store.resume()
        self._read_ahead(lambda: has_message(0))
        unsaved = [slot for slot in self._cache.by_last_use() if slot.unsaved and slot.owner]
        if not unsaved or has_message(self._policy.quiet_seconds):
            return
        for slot in unsaved:
            while self._store.writing and not has_message(0):
                self._store.finish_writing(_POLL_SECONDS)
            if has_message(0):
                return
            self._save(slot, self._policy.new_part, at_leisure=True)

    def pause(self) -> None:
        self._store.pause()

    def free_memory(self) -> None:
        self.wanted = None
        self._store.abandon_writing()

    def flush(self) -> None:
        """The worker is about to be ended, perhaps before this is done, so the newest come first."""
        for slot in reversed(self._cache.by_last_use()):
            self._store.finish_writing()
            self._save(slot, self._policy.new_part_at_exit, at_leisure=True)
        self._store.finish_writing()

    def _read_ahead(self, interrupted: Callable[[], bool]) -> None:
        if not (owner := self.wanted):
            return
        own = [entry for entry in self._store.entries() if entry.owner == owner]
        is_newer_in_memory = any(slot.owner == owner and slot.unsaved for slot in self._cache.by_last_use())
        if own and not is_newer_in_memory:
            entry = own[-1]
            try:
                if self._pays(entry, len(entry.tokens) - self._cache.reusable(entry.tokens.tolist())):
                    self._bring(entry, interrupted)
            except Interrupted:
                return
        self.wanted = None

    def _usable(self, entry: Entry, tokens: Tokens) -> int:
        shared = entry.shares(tokens)
        return shared if shared == len(entry.tokens) or self._can_be_cut(len(entry.tokens)) else 0

    def _can_be_cut(self, length: int) -> bool:
        return self._cache.always_rewinds and length <= (self._window or length)

    def _stored(self, tokens: list[int]) -> int:
        """All of them if an entry goes on from there, so that a trimmed slot does not replace it."""
        array = np.array(tokens, np.int32)
        fitting = [entry for entry in self._store.entries() if len(entry.tokens) <= self._cache.n_ctx]
        if any(entry.shares(array) == len(tokens) for entry in fitting):
            return len(tokens)
        return max((self._usable(entry, array) for entry in fitting), default=0)

    def _pays(self, entry: Entry, gain: int) -> bool:
        return gain >= max(self._policy.least_gain, len(entry.tokens) * self._policy.useful_part)

    def _bring(self, entry: Entry, interrupted: Callable[[], bool]) -> bool:
        if len(entry.tokens) > self._cache.room or (state := self._store.read(entry, interrupted)) is None:
            return False
        try:
            self._cache.adopt(entry.tokens.tolist(), entry.owner, state)
        except Exception:
            self._store.discard(entry.path)  # it would be refused again, and keep a sound one from its place
            return False
        return True

    def _save(self, slot: Slot, new_part: float, at_leisure: bool) -> None:
        policy, owner = self._policy, slot.owner
        if not owner or self._store.writing:
            return
        slot.unsaved = False
        tokens = slot.tokens.copy()
        if not self._can_be_cut(len(tokens)):
            del tokens[self._cache.lasting_length(slot, at_leisure) :]
        if len(tokens) < policy.shortest:
            return
        if len(tokens) - self._stored(tokens) < max(policy.least_gain, len(tokens) * new_part):
            return
        size, (total, available) = int(len(tokens) * self._token_bytes), self._ram()
        if available - size < total * policy.spare_ram or not self._store.has_room(owner, size):
            return
        try:
            state = self._cache.export(slot, len(tokens))
        except Exception:
            return  # most likely for want of memory, and no request needs it
        if state is not None:
            self._token_bytes = len(state) / len(tokens)
            self._store.start_writing(owner, tokens, state)
