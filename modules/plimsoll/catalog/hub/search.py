"""Which of the hub's search results are language models that a loader can read, and their order."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

Kind = Literal["gguf", "mlx", "safetensors", "pytorch"]

MOST_RESULTS = 30
_KINDS: tuple[Kind, ...] = ("gguf", "mlx", "safetensors", "pytorch")  # an MLX folder has safetensors too
_TEXT_TASKS = frozenset({"text-generation", "text2text-generation", "image-text-to-text", "any-to-any"})
_OTHER_LIBRARIES = frozenset({"diffusers", "sentence-transformers"})


@dataclass(frozen=True)
class HubModel:
    id: str
    downloads: int  # in the last 30 days
    gated: bool
    kind: Kind


def language_model_kind(task: str | None, tags: Collection[str]) -> Kind | None:
    # Many GGUF repositories name no task, but the hub tags those that have a chat template.
    writes_text = task in _TEXT_TASKS if task else "conversational" in tags or "text-generation" in tags
    is_adapter = "peft" in tags and "gguf" not in tags
    if not writes_text or is_adapter or _OTHER_LIBRARIES.intersection(tags):
        return None
    return next((kind for kind in _KINDS if kind in tags), None)


def best_first(models: Iterable[HubModel], text: str) -> list[HubModel]:
    """One with that very id, then those with that very name, then the rest; each by downloads."""
    wanted = text.lower()

    def rank(model: HubModel) -> tuple[bool, bool, int]:
        name = model.id.lower()
        return name != wanted, name.partition("/")[2].removesuffix("-gguf") != wanted, -model.downloads

    return sorted(models, key=rank)[:MOST_RESULTS]
