"""Importing a large library without the garbage collector going over it again and again."""

import contextlib
import gc
from collections.abc import Iterator

_SELDOM = 100_000


@contextlib.contextmanager
def collecting_seldom() -> Iterator[None]:
    """Imports make many objects and little garbage. This takes a third off the import of Gradio."""
    usual = gc.get_threshold()
    gc.set_threshold(_SELDOM)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
