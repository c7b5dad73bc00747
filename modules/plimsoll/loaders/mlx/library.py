"""Importing mlx-lm without PyTorch, which transformers would pull in: two seconds and 180 MiB."""

import importlib
import os
import sys

# Set in the loader's own processes. transformers remembers what it found, which would spoil it for others.
OWN_PROCESS = "PLIMSOLL_MLX_PROCESS"


def import_mlx_lm() -> None:
    hide = OWN_PROCESS in os.environ and "torch" not in sys.modules
    if hide:
        sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("mlx_lm")
    finally:
        if hide:
            del sys.modules["torch"]  # a pickled checkpoint needs it
