"""What every way of keeping sequences' caches can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from plimsoll.loaders.flat_state import misfit
from plimsoll.loaders.heavy import State, Step

# PyTorch is not analysed by the type checker; these say what an `Any` stands for.
Tensor: TypeAlias = Any
Network: TypeAlias = Any


class Caches(Protocol):
    """The methods mean what they do in `heavy.Model`."""

    @property
    def always_rewinds(self) -> bool: ...

    @property
    def checks_drafts(self) -> bool: ...

    @property
    def forks_copy(self) -> bool: ...

    def run(self, steps: Sequence[Step]) -> Tensor | None:
        """A row of logits for each of the steps' `outputs`. If there are none, it means nothing."""

    def rewind(self, seq: int, keep: int) -> bool: ...

    def snapshot(self, seq: int) -> object: ...

    def restore(self, seq: int, keep: int, snapshot: object) -> None: ...

    def export(self, seq: int) -> State | None: ...

    def adopt(self, seq: int, length: int, state: State) -> None: ...

    def fork(self, source: int, target: int) -> None: ...

    def drop(self, seq: int) -> None: ...


class AlwaysRewinding(ABC):
    """For caches that hold every token apart, and so need nothing in a snapshot."""

    always_rewinds = True
    checks_drafts = False
    forks_copy = False

    @abstractmethod
    def rewind(self, seq: int, keep: int) -> bool: ...

    def snapshot(self, seq: int) -> object:
        return None

    def restore(self, seq: int, keep: int, snapshot: object) -> None:
        self.rewind(seq, keep)

    def export(self, seq: int) -> State | None:
        return None

    def adopt(self, seq: int, length: int, state: State) -> None:
        raise misfit()
