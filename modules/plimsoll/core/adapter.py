"""A LoRA adapter, as a loader gets it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Adapter:
    name: str
    scale: float
    weights: Path  # a safetensors file, or for llama.cpp a GGUF file
    config: Path | None  # adapter_config.json, with a safetensors file
    size_bytes: int  # in memory

    @property
    def files(self) -> list[Path]:
        return [self.weights, self.config] if self.config else [self.weights]

    def __str__(self) -> str:
        return self.name if self.scale == 1 else f"{self.name} × {self.scale:g}"
