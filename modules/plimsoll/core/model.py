"""What is known of a model from its files alone."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from plimsoll.core.adapter import Adapter

ModelFormat = Literal[
    "gguf",
    "ggml",  # the forerunner of GGUF, which must be converted
    "safetensors",  # a Hugging Face folder
    "pytorch",  # a Hugging Face folder with pickled weights
    "mlx",  # a folder with weights quantised by MLX
]
ModelKind = Literal["language", "embedding"]


@dataclass(frozen=True)
class ModelFacts:
    name: str  # unique in the catalog; what --model takes
    path: Path  # the file (of a split set, the first) or the folder
    format: ModelFormat
    source: str = ""  # where it was found, such as "Ollama"
    size_bytes: int = 0  # all weight files
    architecture: str | None = None
    quant: str | None = None  # such as Q4_K_M, or bfloat16 for a folder
    trained_context: int | None = None
    n_layers: int | None = None
    encoder_decoder: bool = False
    problem: str | None = None  # why it cannot be loaded, and the way out
    kind: ModelKind = "language"
    sees: bool = False  # its files include what it needs to look at pictures
    projector: Path | None = None  # for a GGUF model, the file that it sees with
    recommended_sampling: tuple[tuple[str, float], ...] = ()  # names of sampling options, and their values
    adapters: tuple[Adapter, ...] = field(default=(), compare=False)  # those of one load, set by the planner
