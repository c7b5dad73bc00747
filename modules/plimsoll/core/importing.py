"""Importing a large library without the garbage collector going over it again and again."""

import contextlib
import gc
from collections.abc import Iterator

_SELDOM = 100_000


@contextlib.contextmanager
def collecting_seldom() -> Iterator[None]:
    """Imports make many objects and little garbage. This takes a third off the import of Gradio.

    Later collections pass over what exists by the end. Going through Gradio's objects would halt every
    thread for a fifth of a second, and a large request sets that off.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_SELDOM)
    try:
        yield
        gc.freeze()
    finally:
        gc.set_threshold(*usual)
