"""The forms that a link in a chain of samplers takes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

from plimsoll.worker.sampling.candidates import Candidates

Stage = Callable[[Candidates], Candidates]


class Remembering(ABC):
    """A stage that depends on the tokens so far."""

    @abstractmethod
    def __call__(self, candidates: Candidates) -> Candidates: ...

    @abstractmethod
    def after(self, token: int) -> Self:
        """The stage for the next place. This one stays as it is, so that beams can part from it."""
