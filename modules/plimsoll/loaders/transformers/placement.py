"""Where accelerate may put a model's layers, and where they went."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import GIB
from plimsoll.loaders.transformers import families
from plimsoll.loaders.transformers.precision import Device, Settled, Traits, bits_asked_for

KEPT_FREE_ON_A_CARD = GIB // 2  # beside the cache
_SHARE_OF_RAM = 0.8


def placement_arguments(
    settled: Settled, hardware: Hardware, free_on_cards: Sequence[int], cache_bytes: int
) -> dict[str, Any]:
    """For `from_pretrained`. What fits on no card goes to main memory, and what does not fit there stays
    in the files."""
    ram = {"cpu": int(hardware.ram_available_bytes * _SHARE_OF_RAM)}
    if settled.device == "cuda":
        kept_free = KEPT_FREE_ON_A_CARD + cache_bytes // len(free_on_cards)
        cards = {index: max(0, free - kept_free) for index, free in enumerate(free_on_cards)}
        return {"device_map": "auto", "max_memory": {**cards, **ram}}
    # Reading layers from disk for every token is so slow that swapping is better, while it can work at all.
    # What is quantised or widened as it loads is in no file to be read from.
    is_in_files = not (bits_asked_for(settled.options) or settled.widens)
    if settled.device == "cpu" and is_in_files and settled.weights_bytes > hardware.ram_total_bytes:
        return {"device_map": "auto", "max_memory": ram}
    return {"device_map": settled.device}


def loading_environment(device: Device) -> dict[str, str]:
    """transformers casts weights on several threads, which crashes or hangs PyTorch on Metal."""
    return {"HF_DEACTIVATE_ASYNC_LOAD": "1"} if device == "mps" else {}


def maps_in_place(facts: ModelFacts, settled: Settled, has_experts: bool) -> bool:
    """Whether the weights are used as they lie in the files. Experts are not: transformers stacks them."""
    converted = has_experts or settled.options.dtype != facts.quant or bits_asked_for(settled.options)
    return settled.device == "cpu" and not converted


def keeps_16_bits(facts: ModelFacts, traits: Traits, settled: Settled, hardware: Hardware) -> bool:
    """Whether linear layers that came in 16 bits stay so, although the model computes in float32."""
    return (
        traits.family in families.COMPACT
        and facts.quant in ("bfloat16", "float16")
        and settled.options.dtype == "float32"
        and not (traits.quantisation or bits_asked_for(settled.options))
        and settled.device == "cpu"
        and "avx2" in hardware.cpu_features
        and settled.weights_bytes <= hardware.ram_total_bytes  # or else layers are left in the files
    )


def describe(places: Collection[str], card_names: Mapping[str, str]) -> tuple[str, str | None]:
    """The device in words, and a notice if layers were offloaded. `places` are accelerate's names."""
    fast = [name for place, name in card_names.items() if place in places]
    fast += ["Metal"] if "mps" in places else []
    slow = ["main memory"] if fast and "cpu" in places else []
    slow += ["disk"] if "disk" in places else []
    device = " + ".join(fast) or "CPU"
    if not slow:
        return device, None
    where = " and ".join(slow)
    return f"{device}, with layers offloaded to {where}", (
        f"The model does not fit {'on the GPU' if fast else 'in memory'}, so some layers are fetched from "
        f"{where} for every token, which is much slower. Try --load-in-4bit or a GGUF file."
    )
