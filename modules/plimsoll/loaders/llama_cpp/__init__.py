"""GGUF files, through llama.cpp's low-level API."""

import os
from collections.abc import Mapping

from plimsoll.core.hardware import Hardware
from plimsoll.core.installation import Installation
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.light import Loader


class LlamaCppLoader(Loader):
    name = "llama.cpp"
    package = __name__
    option_names: tuple[str, ...] = (
        *("n_ctx", "n_batch", "n_gpu_layers", "cache_type"),
        *("threads", "mmap", "mlock", "n_seq"),
        *("n_cpu_moe", "cpu_moe", "rope_scaling", "lora", "lora_scale"),
        *("flash_attention", "drafting", "model_draft", "mmproj"),
    )
    needs_gguf = True
    has_dry_run = True

    def __init__(self) -> None:
        self.libraries: Mapping[str, str] = {"llama_cpp": "llama-cpp-python"}
        # On an abort ggml would start a debugger, whose output buries the reason.
        # Its threads may spin longer than other loaders', since it gives one up when cores are short.
        self.environment: Mapping[str, str] = {
            "GGML_NO_BACKTRACE": "1",
            "GOMP_SPINCOUNT": os.environ.get("GOMP_SPINCOUNT", "10000"),
        }

    def refusal(self, facts: ModelFacts) -> str | None:
        if facts.format == "gguf":
            return None
        return (
            f"llama.cpp reads only GGUF files, and {facts.name} is not one. "
            "Leave the loader automatic, or make a GGUF file with "
            f"`{Installation.locate().command('convert', '--to', 'gguf')}`."
        )

    def preference(self, facts: ModelFacts, hardware: Hardware) -> tuple[int, str]:
        return 1, "GGUF is llama.cpp's own format."
