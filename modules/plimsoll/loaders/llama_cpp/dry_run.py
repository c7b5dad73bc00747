"""Has llama.cpp set a model up without allocating anything, to learn the true size of its caches."""

import re
from pathlib import Path

import llama_cpp

from plimsoll.core.units import MIB
from plimsoll.loaders.llama_cpp.library import Library

# The log gives sizes to a hundredth of a MiB, so they are taken for many tokens and sequences.
_TOKENS, _SEQUENCES = 65536, 64


class DryRun:
    def caches(self, path: Path) -> tuple[int, int]:
        """The values kept for each token, and for each sequence."""
        library = Library()
        parameters = llama_cpp.llama_model_default_params()
        parameters.no_alloc, parameters.n_gpu_layers = True, 0
        parameters.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
        model = library.open_model(path, parameters)
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx, settings.n_batch, settings.n_ubatch = _TOKENS, _SEQUENCES, _SEQUENCES
        settings.n_seq_max, settings.kv_unified = _SEQUENCES, True
        library.sizes.clear()
        if not llama_cpp.llama_init_from_model(model, settings):
            raise library.failure("could not make a dry run", "")

        def total(kind: str) -> float:
            found = (re.match(rf"{kind}\w*: size = +([\d.]+) MiB", line) for line in library.sizes)
            return sum(float(match[1]) for match in found if match) * MIB

        return round(total("llama_kv_cache") / 2 / _TOKENS), round(
            total("llama_memory_recurrent") / 4 / _SEQUENCES
        )
