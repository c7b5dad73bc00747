"""Hugging Face folders, through transformers and PyTorch."""

import os
from collections.abc import Mapping

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.light import Loader
from plimsoll.loaders.transformers.families import SEEING

USERS_OFFLINE_SETTING = "PLIMSOLL_USERS_HF_HUB_OFFLINE"


def offline_environment() -> dict[str, str]:
    """Keeps a loader's libraries off the network: the catalog has fetched the model. The user's own setting
    is passed on for the one thing that may be left to fetch, the tokenizer of an original Mamba."""
    return {"HF_HUB_OFFLINE": "1", USERS_OFFLINE_SETTING: os.environ.get("HF_HUB_OFFLINE", "0")}


class TransformersLoader(Loader):
    name = "transformers"
    package = __name__
    option_names: tuple[str, ...] = (
        *("n_ctx", "n_batch", "n_gpu_layers", "threads", "dtype"),
        *("load_in_4bit", "load_in_8bit", "attn_implementation", "n_seq", "rope_scaling"),
        *("drafting", "model_draft", "mmproj", "lora", "lora_scale"),
    )
    checked_options = ("load_in_4bit", "load_in_8bit")
    counts_gpu_layers = False
    adapts_senses = True

    def __init__(self) -> None:
        self.libraries: Mapping[str, str] = {name: name for name in ("transformers", "torch", "accelerate")}
        self.environment: Mapping[str, str] = offline_environment() | {"PYTORCH_ENABLE_MPS_FALLBACK": "1"}

    def refusal(self, facts: ModelFacts) -> str | None:
        if facts.format in ("safetensors", "pytorch"):
            return None
        return (
            f"transformers reads Hugging Face folders, and {facts.name} is in {facts.format.upper()} format. "
            "Leave the loader automatic."
        )

    def preference(self, facts: ModelFacts, hardware: Hardware) -> tuple[int, str]:
        if facts.sees and facts.architecture in SEEING and hardware.apple_silicon:
            return 3, "It can see pictures, which transformers shows it and MLX does not."
        return 1, "It is a Hugging Face folder, which transformers reads as it is."
