"""Which tokens each of the model's sequences holds, so that a prompt is read only from where it is new."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from plimsoll.loaders.cost import CHECKPOINTS
from plimsoll.loaders.heavy import Model

# Trimming a little extra saves doing it again for every token.
_TRIM_SLACK = 64


@dataclass(eq=False)
class Slot:
    seq: int
    tokens: list[int] = field(default_factory=list)  # exactly what the model has evaluated
    busy: bool = False
    last_used: int = 0
    owner: str | None = None  # of the request that last had it


@dataclass(frozen=True, eq=False)
class _Checkpoint:
    tokens: list[int]
    snapshot: object


class PrefixCache:
    def __init__(self, model: Model, n_seq: int) -> None:
        self._model = model
        self._slots = [Slot(seq) for seq in range(n_seq)]
        self._clock = itertools.count(1)
        self._checkpoints: deque[_Checkpoint] = deque(maxlen=CHECKPOINTS)

    def acquire(self, tokens: Sequence[int], owner: str | None = None) -> Slot:
        """A slot that holds as long a start of `tokens` as can be had. One must be idle."""
        shared, source = max(
            ((shared_length(slot.tokens, tokens), slot) for slot in self._slots),
            key=lambda match: (match[0], not match[1].busy, -len(match[1].tokens)),
        )
        # Cutting a slot back is right for the next turn of its conversation, but would waste another's.
        continues = not source.busy and shared and shared * 2 >= len(source.tokens)
        slot = source if continues else self._least_useful()
        if slot is not source:
            self.clear(slot)
            if shared:
                self._copy(source, slot)
        self.rewind(slot, shared)
        slot.owner = owner
        slot.busy = True
        return slot

    def branch(self, source: Slot) -> Slot:
        """Another slot with the same tokens. One must be idle."""
        slot = self._least_useful()
        self.clear(slot)
        self._copy(source, slot)
        slot.busy = True
        return slot

    def checkpoint(self, slot: Slot) -> None:
        """Lets a cache that cannot rewind come back to this point."""
        known = any(checkpoint.tokens == slot.tokens for checkpoint in self._checkpoints)
        if not (self._model.always_rewinds or known):
            self._checkpoints.append(_Checkpoint(slot.tokens.copy(), self._model.snapshot(slot.seq)))

    def release(self, slot: Slot) -> None:
        slot.busy = False
        slot.last_used = next(self._clock)

    def clear(self, slot: Slot) -> None:
        self._model.drop(slot.seq)
        slot.tokens = []

    def shrink_idle_to(self, limit: int) -> None:
        """Trims the idle slots, least recently used first, to `limit` tokens in all."""
        idle = sorted(
            (slot for slot in self._slots if not slot.busy and slot.tokens), key=lambda s: s.last_used
        )
        for slot in idle:
            excess = sum(len(other.tokens) for other in idle) - limit
            if excess > 0:
                self.rewind(slot, max(0, len(slot.tokens) - excess - _TRIM_SLACK))

    def forget_idle(self) -> None:
        self._checkpoints.clear()
        self.shrink_idle_to(0)

    def _least_useful(self) -> Slot:
        return min(
            (slot for slot in self._slots if not slot.busy), key=lambda s: (bool(s.tokens), s.last_used)
        )

    def _copy(self, source: Slot, target: Slot) -> None:
        self._model.fork(source.seq, target.seq)
        target.tokens = source.tokens.copy()

    def rewind(self, slot: Slot, keep: int) -> None:
        """To `keep` tokens, or else to the last checkpoint before that, or else to nothing."""
        if keep == len(slot.tokens) or (keep and self._model.rewind(slot.seq, keep)):
            del slot.tokens[keep:]
            return
        kept = slot.tokens[:keep]
        usable = [point for point in self._checkpoints if point.tokens == kept[: len(point.tokens)]]
        if not usable:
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
