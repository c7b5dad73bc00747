"""A sequence's cache as one buffer: a digest of what it holds, then the bytes of each array.

Nothing in it is parsed. Whoever reads it works out which arrays to expect, and the digest says if they are.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.heavy import State

_ALIGNMENT = 64  # also the size of the digest


@dataclass(frozen=True)
class Form:
    """Of one array."""

    dtype: str
    width: int  # the bytes of one number
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return self.width * math.prod(self.shape)


def blank_state(length: int, forms: Sequence[Form]) -> tuple[State, list[State]]:
    """A state of `length` tokens, and the place in it of each array, to be filled."""
    state = np.zeros(_size(forms), np.uint8)
    state[:_ALIGNMENT] = np.frombuffer(_digest(length, forms), np.uint8)
    return state, _places(state, forms)


def open_state(state: State, length: int, forms: Sequence[Form]) -> list[State]:
    """The bytes of each array, as views of `state`."""
    if len(state) != _size(forms) or state[:_ALIGNMENT].tobytes() != _digest(length, forms):
        raise misfit()
    return _places(state, forms)


def misfit() -> PlimsollError:
    return PlimsollError("The saved state does not fit this model's cache, so the prompt must be read again.")


def _digest(length: int, forms: Sequence[Form]) -> bytes:
    described = [length, *((form.dtype, *form.shape) for form in forms)]
    return hashlib.sha512(repr(described).encode()).digest()


def _room(form: Form) -> int:
    return form.size + -form.size % _ALIGNMENT


def _size(forms: Sequence[Form]) -> int:
    return _ALIGNMENT + sum(map(_room, forms))


def _places(state: State, forms: Sequence[Form]) -> list[State]:
    places, start = [], _ALIGNMENT
    for form in forms:
        places.append(state[start : start + form.size])
        start += _room(form)
    return places
