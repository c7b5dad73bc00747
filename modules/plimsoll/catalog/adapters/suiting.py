"""Why an adapter cannot be used with a model on a loader, in words that name both."""

from plimsoll.catalog.adapters.base_model import Base
from plimsoll.catalog.adapters.converter_config import CLASSES
from plimsoll.catalog.adapters.fit import SENSES, misfit
from plimsoll.catalog.adapters.kinship import kinship, shown
from plimsoll.catalog.adapters.reading import AdapterFacts
from plimsoll.core.errors import BadInput
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.light import Loader

LEAVE_OUT = "take it out of Adapters on the Model tab (or start with --lora none)"
_USE_TRANSFORMERS = "Load the model's Hugging Face folder with the transformers loader."


def require_fit(name: str, adapter: AdapterFacts, facts: ModelFacts, base: Base, loader: Loader) -> None:
    if not adapter.config and not loader.needs_gguf:
        raise BadInput(
            f"The adapter {name} is a GGUF file, which only llama.cpp reads, and {facts.name} runs on "
            f"{loader.name}. Use a GGUF file of the model, or the adapter's PEFT folder."
        )
    if difference := misfit(adapter, facts, base):
        raise BadInput(
            f"The adapter {name} was made for {shown(adapter.base) or 'another model'}, and does not fit "
            f"{facts.name}: {difference}. Load the model that it was made for, or {LEAVE_OUT}."
        )
    if obstacle := _obstacle(adapter, facts, base, loader):
        raise BadInput(f"{loader.name} cannot apply the adapter {name} to {facts.name}: {obstacle}")


def check_origin(name: str, adapter: AdapterFacts, facts: ModelFacts, base: Base, force: bool) -> list[str]:
    """For one whose shapes fit. Gives a notice where the names leave a doubt."""
    relation = kinship(adapter.base, base.names)
    made_for = f"The adapter {name} was made for {shown(adapter.base)}"
    if relation == "other" and not force:
        raise BadInput(
            f"{made_for}, not for {facts.name}. Load that model, or {LEAVE_OUT}. "
            "Its shapes fit, so if this model descends from that one, “Load anyway” (--force) applies it."
        )
    doubt = f"{made_for}. It fits {facts.name}, but may work badly unless that is the same model."
    return [] if relation == "same" else [doubt]


def _obstacle(adapter: AdapterFacts, facts: ModelFacts, base: Base, loader: Loader) -> str | None:
    if not loader.adapts_senses and (layer := next(filter(SENSES.search, adapter.layers), None)):
        return f"it changes layers for pictures or sound, such as {layer}. {_USE_TRANSFORMERS}"
    if not loader.needs_gguf:
        return None
    if "output" not in base.matrices and (adapter.embeddings or "lm_head" in adapter.layers):
        return f"it changes the embeddings or the head, which are one matrix here. {_USE_TRANSFORMERS}"
    if adapter.config and any(".linear_attn." in layer for layer in adapter.layers):
        return f"the converter cannot rearrange its linear attention. {_USE_TRANSFORMERS}"
    if adapter.config and facts.architecture not in CLASSES:
        return (
            f"Plimsoll converts no adapters for the {facts.architecture} architecture. Convert it with "
            "llama.cpp's convert_lora_to_gguf.py, or load the model's Hugging Face folder."
        )
    return None
