"""Saying in one line why a folder did not load."""

import pickle
from collections.abc import Mapping
from typing import Any

import transformers

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.wording import some_of
from plimsoll.loaders.out_of_memory import is_out_of_memory

_FETCH_AGAIN = "Download the model again."
_SIGNS_OF_DAMAGE = ("deserializing header", "PytorchStreamReader", "incomplete metadata", "unexpected EOF")


def cannot_load(facts: ModelFacts, cause: str, way_out: str) -> PlimsollError:
    return PlimsollError(
        f"transformers {transformers.__version__} cannot load {facts.name} "
        f"({facts.architecture or 'unknown architecture'}): {cause}. {way_out}"
    )


def explain(facts: ModelFacts, error: Exception) -> PlimsollError:
    reason = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
    if is_out_of_memory(error):
        return cannot_load(facts, "memory ran out", "Try --load-in-4bit, a GGUF file or a smaller model.")
    if "offloaded to the disk" in reason:  # experts and pickles would have to be written out again
        return cannot_load(
            facts,
            "it does not fit in memory, and its layers cannot be read from the files as they are needed",
            "Try a GGUF file or a smaller model.",
        )
    if "dispatched on the CPU or the disk" in reason:
        return cannot_load(
            facts,
            "it does not fit, and the layers of a bitsandbytes checkpoint cannot be offloaded",
            "Try a shorter context, a GGUF file or a smaller model.",
        )
    if isinstance(error, pickle.UnpicklingError):
        return cannot_load(
            facts,
            "its weights file is damaged, or holds Python objects that are unsafe to read",
            "Download it again, as safetensors if there is a choice.",
        )
    if isinstance(error, EOFError) or any(sign in reason for sign in _SIGNS_OF_DAMAGE):
        return cannot_load(facts, "a weights file is cut off or damaged", _FETCH_AGAIN)
    if isinstance(error, ImportError):
        return cannot_load(facts, reason, "Install or mend that package, or use a GGUF file of the model.")
    return cannot_load(facts, reason, "If its files are whole, try a GGUF file of it.")


def require_all_weights(facts: ModelFacts, loading_info: Mapping[str, Any]) -> None:
    """transformers fills what it does not find with random numbers."""
    if missing := sorted(loading_info["missing_keys"]):
        raise cannot_load(facts, f"its files lack the weights {some_of(missing, 1)}", _FETCH_AGAIN)
    if misshapen := sorted(name for name, *_ in loading_info["mismatched_keys"]):
        raise cannot_load(
            facts,
            f"the weights {some_of(misshapen, 1)} are not of the size that config.json says",
            _FETCH_AGAIN,
        )
