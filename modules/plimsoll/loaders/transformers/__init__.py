"""Hugging Face folders, through transformers and PyTorch."""

from collections.abc import Mapping

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts


class TransformersLoader:
    name = "transformers"
    package = __name__
    option_names: tuple[str, ...] = ("n_ctx", "n_batch", "dtype", "threads", "n_seq")

    def __init__(self) -> None:
        self.libraries: Mapping[str, str] = {name: name for name in ("transformers", "torch", "accelerate")}
        self.environment: Mapping[str, str] = {
            "HF_HUB_OFFLINE": "1",  # the catalog has fetched all that there is to fetch
            "PYTORCH_ENABLE_MPS_FALLBACK": "1",
        }

    def refusal(self, facts: ModelFacts) -> str | None:
        if facts.format in ("safetensors", "pytorch"):
            return None
        return (
            f"transformers reads Hugging Face folders, and {facts.name} is in {facts.format.upper()} format. "
            "Leave the loader automatic."
        )

    def preference(self, facts: ModelFacts, hardware: Hardware) -> tuple[int, str]:
        return 1, "It is a Hugging Face folder, which transformers reads as it is."
