"""Hugging Face folders, plain or quantised for MLX, through mlx-lm."""

from collections.abc import Mapping

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.light import Loader
from plimsoll.loaders.mlx.library import OWN_PROCESS
from plimsoll.loaders.mlx.support import obstacle
from plimsoll.loaders.transformers import offline_environment


class MlxLoader(Loader):
    name = "mlx"
    package = __name__
    option_names: tuple[str, ...] = (
        *("n_ctx", "n_batch", "cache_type", "dtype"),
        *("load_in_4bit", "load_in_8bit", "n_seq", "rope_scaling"),
        *("drafting", "model_draft", "lora", "lora_scale"),
    )

    def __init__(self) -> None:
        self.libraries: Mapping[str, str] = {"mlx": "mlx", "mlx_lm": "mlx-lm"}
        self.environment: Mapping[str, str] = offline_environment() | {
            "TRANSFORMERS_VERBOSITY": "error",
            OWN_PROCESS: "1",
        }

    def refusal(self, facts: ModelFacts) -> str | None:
        if not (cause := obstacle(facts)):
            return None
        way_out = (
            "Choose the model that it was made from, or a GGUF file of it."
            if facts.format == "mlx"
            else "Leave the loader automatic."
        )
        return f"MLX cannot run {facts.name}: {cause}. {way_out}"

    def preference(self, facts: ModelFacts, hardware: Hardware) -> tuple[int, str]:
        if facts.format == "mlx":
            return 2, "It is quantised for MLX."
        if hardware.apple_silicon and facts.format == "safetensors":
            return 2, "It is a Hugging Face folder, and MLX is made for Apple silicon."
        return 0, "It is a Hugging Face folder, which MLX reads as it is."
