"""Embedding models: GGUF files through llama.cpp, and sentence-transformers folders through transformers."""

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.light import Loader

MOST_INPUTS = 64  # in one batch


def library_for(facts: ModelFacts) -> str:
    return "llama.cpp" if facts.format == "gguf" else "transformers"


def batch_tokens(n_ctx: int) -> int:
    """An input is read whole, so a batch must hold the longest. More than that is no faster on a CPU."""
    return max(n_ctx, 512)


class EmbeddingLoader(Loader):
    """A loader's library put to this use. It runs on the CPU, and leaves the GPU to the language model."""

    package = __name__
    option_names: tuple[str, ...] = ("n_ctx", "threads")

    def __init__(self, base: Loader) -> None:
        self.name = base.name
        self.libraries = base.libraries
        self.environment = base.environment
        self._base = base

    def refusal(self, facts: ModelFacts) -> str | None:
        return self._base.refusal(facts)

    def preference(self, facts: ModelFacts, hardware: Hardware) -> tuple[int, str]:
        return self._base.preference(facts, hardware)
