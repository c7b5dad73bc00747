"""LoRA adapters on a context. The catalog has made each a GGUF file."""

import ctypes
import os
from typing import Any

import llama_cpp

from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.llama_cpp.library import Library

_WAY_OUT = "Leave it out, or fetch it again."


def apply_adapters(library: Library, model: Any, context: Any, facts: ModelFacts, work: Work) -> None:
    """They are freed with the model."""
    if not facts.adapters:
        return
    work.report("Applying the adapters")
    library.listen()
    count = len(facts.adapters)
    loaded: Any = (llama_cpp.llama_adapter_lora_p_ctypes * count)()
    for index, adapter in enumerate(facts.adapters):
        if not (pointer := llama_cpp.llama_adapter_lora_init(model, os.fsencode(adapter.weights))):
            raise library.failure(f"could not apply the adapter {adapter.name} to {facts.name}", _WAY_OUT)
        loaded[index] = pointer
    scales: Any = (ctypes.c_float * count)(*(adapter.scale for adapter in facts.adapters))
    if llama_cpp.llama_set_adapters_lora(context, loaded, count, scales):
        raise library.failure(f"could not apply the adapters to {facts.name}", "Leave them out.")
