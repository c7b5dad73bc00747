"""Which tokens each of the model's sequences holds, so that a prompt is read only from where it is new."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from plimsoll.loaders.cost import CHECKPOINTS
from plimsoll.loaders.heavy import Model, State
from plimsoll.loaders.sight import block_start

# Trimming a little extra saves doing it again for every token.
_TRIM_SLACK = 64
# Many templates write a reply's opening otherwise once it is history, so the next turn parts just before it.
REPLY_OPENING = 8


@dataclass(eq=False)
class Slot:
    seq: int
    tokens: list[int] = field(default_factory=list)  # exactly what the model has evaluated
    busy: bool = False
    last_used: int = 0
    owner: str | None = None  # of the request that last had it
    prompt_length: int = 0  # likewise
    unsaved: bool = False  # it has been used since the tier last looked at it


class Tier(Protocol):
    """A slower place, where states outlast the slots."""

    def fetch(self, tokens: Sequence[int]) -> None:
        """Has the cache `adopt` a longer start of `tokens` than it holds, if there is one."""

    def before_losing(self, slot: Slot) -> None:
        """An idle slot is about to be emptied, cut back for room, or given to another owner."""


@dataclass(frozen=True, eq=False)
class _Checkpoint:
    tokens: list[int]
    snapshot: object


class PrefixCache:
    def __init__(self, model: Model, n_seq: int) -> None:
        self.tier: Tier | None = None
        self.n_ctx = model.report.options.n_ctx or 0
        self.always_rewinds = model.always_rewinds
        self._model = model
        self._slots = [Slot(seq) for seq in range(n_seq)]
        self._clock = itertools.count(1)
        self._checkpoints: deque[_Checkpoint] = deque(maxlen=CHECKPOINTS)

    def acquire(self, tokens: Sequence[int], owner: str | None = None) -> Slot:
        """A slot that holds as long a start of `tokens` as can be had. One must be idle."""
        if self.tier and owner:
            self.tier.fetch(tokens)
        shared, source, slot = self._place(tokens, owner)
        if slot is not source:
            self.clear(slot)
            if shared:
                self._copy(source, slot)
        self.rewind(slot, shared)
        # It now holds only a start of these tokens, so nothing of another owner's can be saved with it.
        slot.owner, slot.prompt_length, slot.busy = owner, len(tokens), True
        return slot

    def branch(self, source: Slot) -> Slot:
        """Another slot with the same tokens. One must be idle."""
        slot = self._least_useful()
        self._before_losing(slot)
        self.clear(slot)
        self._copy(source, slot)
        slot.owner, slot.prompt_length, slot.busy = source.owner, source.prompt_length, True
        return slot

    def reusable(self, tokens: Sequence[int]) -> int:
        """How many of `tokens` would be found in the slots."""
        shared, source = self._best_match(tokens)
        if self.always_rewinds or shared == len(source.tokens):
            return shared
        return max((len(point.tokens) for point in self._checkpoints_in(source.tokens[:shared])), default=0)

    @property
    def room(self) -> int:
        """The most tokens that can be adopted."""
        return self.n_ctx - sum(len(slot.tokens) for slot in self._slots if slot.busy)

    def adopt(self, tokens: list[int], owner: str, state: State) -> None:
        """Puts an exported state in an idle slot. One must be idle."""
        *_, slot = self._place(tokens, owner)
        self.clear(slot)
        self.shrink_idle_to(self.room - len(tokens))
        try:
            self._model.adopt(slot.seq, len(tokens), state)
        except Exception:
            self.clear(slot)
            raise
        slot.tokens, slot.owner, slot.prompt_length = tokens, owner, len(tokens)
        slot.last_used = next(self._clock)
        self.checkpoint(slot)

    def lasting_length(self, slot: Slot, at_leisure: bool) -> int:
        """Where to end an export that will be of use only to a prompt that starts with all of it.

        The next prompt may spell the reply otherwise, or replace it. So it ends before the reply, if a slot
        is spare for cutting a copy back. `at_leisure`, one with nothing unsaved in it counts as spare.
        """
        whole, wanted = len(slot.tokens), max(0, slot.prompt_length - REPLY_OPENING)
        if not self._spare(slot, at_leisure):
            return whole
        if self.always_rewinds:
            return block_start(slot.tokens, min(whole, wanted))
        lengths = (len(point.tokens) for point in self._checkpoints_in(slot.tokens))
        return min((length for length in lengths if length >= wanted), default=whole)

    def export(self, slot: Slot, length: int) -> State | None:
        """Of all its tokens, or as many as `lasting_length` has just given."""
        if length == len(slot.tokens):
            return self._model.export(slot.seq)
        spare = self._spare(slot, at_leisure=True)
        assert spare
        self.clear(spare)
        try:
            self._copy(slot, spare)
            self.rewind(spare, length)
            return self._model.export(spare.seq) if len(spare.tokens) == length else None
        finally:
            self.clear(spare)

    def by_last_use(self) -> list[Slot]:
        """The slots that hold something. The busy ones come last."""
        return sorted((slot for slot in self._slots if slot.tokens), key=lambda s: (s.busy, s.last_used))

    def checkpoint(self, slot: Slot) -> None:
        """Lets a cache that cannot rewind come back to this point."""
        known = any(checkpoint.tokens == slot.tokens for checkpoint in self._checkpoints)
        if not (self._model.always_rewinds or known):
            self._checkpoints.append(_Checkpoint(slot.tokens.copy(), self._model.snapshot(slot.seq)))

    def release(self, slot: Slot) -> None:
        slot.busy, slot.unsaved = False, bool(slot.tokens)
        slot.last_used = next(self._clock)

    def clear(self, slot: Slot) -> None:
        self._model.drop(slot.seq)
        slot.tokens, slot.unsaved = [], False

    def shrink_idle_to(self, limit: int) -> None:
        """Trims the idle slots, least recently used first, to `limit` tokens in all."""
        idle = sorted(
            (slot for slot in self._slots if not slot.busy and slot.tokens), key=lambda s: s.last_used
        )
        for slot in idle:
            excess = sum(len(other.tokens) for other in idle) - limit
            if excess > 0:
                self._before_losing(slot)
                self.rewind(slot, max(0, len(slot.tokens) - excess - _TRIM_SLACK))

    def forget_idle(self) -> None:
        """Nothing is saved first, since memory is short."""
        self._checkpoints.clear()
        for slot in self._slots:
            if not slot.busy:
                self.clear(slot)

    def _best_match(self, tokens: Sequence[int]) -> tuple[int, Slot]:
        return max(
            ((shared_length(slot.tokens, tokens), slot) for slot in self._slots),
            key=lambda match: (match[0], not match[1].busy, -len(match[1].tokens)),
        )

    def _place(self, tokens: Sequence[int], owner: str | None) -> tuple[int, Slot, Slot]:
        """How many of `tokens` are held, by which slot, and which one is to take them."""
        shared, source = self._best_match(tokens)
        # Cutting a slot back is right for the next turn of its conversation, but would waste another's.
        continues = not source.busy and shared and shared * 2 >= len(source.tokens)
        slot = source if continues else self._least_useful()
        if not (continues and slot.owner == owner):
            self._before_losing(slot)
        return shared, source, slot

    def _before_losing(self, slot: Slot) -> None:
        if self.tier:
            self.tier.before_losing(slot)

    def _spare(self, beside: Slot, at_leisure: bool) -> Slot | None:
        idle = (slot for slot in self._slots if not (slot.busy or slot is beside))
        spare = (slot for slot in idle if not slot.tokens or (at_leisure and not slot.unsaved))
        return min(spare, key=lambda slot: (bool(slot.tokens), slot.last_used), default=None)

    def _checkpoints_in(self, tokens: list[int]) -> list[_Checkpoint]:
        return [point for point in self._checkpoints if point.tokens == tokens[: len(point.tokens)]]

    def _least_useful(self) -> Slot:
        return min(
            (slot for slot in self._slots if not slot.busy), key=lambda s: (bool(s.tokens), s.last_used)
        )

    def _copy(self, source: Slot, target: Slot) -> None:
        self._model.fork(source.seq, target.seq)
        target.tokens = source.tokens.copy()

    def rewind(self, slot: Slot, keep: int) -> None:
        """To `keep` tokens, or else to the last checkpoint before that, or else to nothing."""
        keep = block_start(slot.tokens, keep)
        if keep == len(slot.tokens) or (keep and self._model.rewind(slot.seq, keep)):
            del slot.tokens[keep:]
            return
        if not (usable := self._checkpoints_in(slot.tokens[:keep])):
            self.clear(slot)
            return
        latest = max(usable, key=lambda point: len(point.tokens))
        self._checkpoints.remove(latest)
        self._checkpoints.append(latest)
        try:
            self._model.restore(slot.seq, len(latest.tokens), latest.snapshot)
        except Exception:
            self._checkpoints.pop()
            self.clear(slot)
            raise
        slot.tokens = latest.tokens.copy()


def shared_length(held: Sequence[int], wanted: Sequence[int]) -> int:
    differing = (
        index for index, (ours, theirs) in enumerate(zip(held, wanted, strict=False)) if ours != theirs
    )
    return next(differing, min(len(held), len(wanted)))
