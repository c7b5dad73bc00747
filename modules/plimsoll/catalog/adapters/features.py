"""What an adapter may hold beyond plain LoRA. Whatever would change its outputs is refused."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from plimsoll.catalog.inspecting.inspection import Unusable
from plimsoll.loaders.adapter_tensors import Pair, plain_name

MERGE = "Merge it into its model with the library that trained it, and load the result."
_UNSUPPORTED = {
    "use_dora": "DoRA",
    "use_qalora": "QA-LoRA",
    "use_bdlora": "block-diagonal LoRA",
    "lora_bias": "a bias of its own",
    "alora_invocation_tokens": "activated LoRA",
    "invocation_string": "activated LoRA",
    "arrow_config": "routing between adapters",
    "kasa_config": "KaSA",
    "layer_replication": "repeated layers",
    "target_parameters": "changes to experts or other bare parameters",
    "trainable_token_indices": "tokens trained apart",
}
# Training began by changing the model's own weights, and the adapter is relative to those.
_ALTERS_THE_BASE = ("pissa", "olora", "corda", "astra", "loftq", "lora_ga")
_BASE_COPY = ".base_layer.weight"


def check_config(config: Mapping[str, Any]) -> None:
    """Raises Unusable."""
    kind = str(config.get("peft_type") or config.get("fine_tune_type") or "lora")
    if kind.lower() != "lora":
        raise Unusable(f"It is of the kind {kind}, and Plimsoll applies only LoRA. {MERGE}")
    for key, feature in _UNSUPPORTED.items():
        if config.get(key):
            raise Unusable(f"It uses {feature} ({key}), which Plimsoll does not apply. {MERGE}")
    if (start := str(config.get("init_lora_weights")).lower()).startswith(_ALTERS_THE_BASE):
        raise Unusable(
            f"Its training ({start}) changed the model's own weights, which it does not hold. {MERGE}"
        )
    if not _scales_are_sound(config):
        raise Unusable("The alpha or scale in its adapter_config.json is not sound. Mend it.")


def check_tensors(config: Mapping[str, Any], pairs: Mapping[str, Pair], others: Sequence[str]) -> list[str]:
    """Gives a notice for each thing that is passed over. Raises Unusable."""
    copies = [name for name in others if name.endswith(_BASE_COPY)]
    if extra := [plain_name(name) for name in others if name not in copies]:
        what = "whole layers (modules_to_save)" if config.get("modules_to_save") else "more than LoRA's pairs"
        raise Unusable(f"It holds {what}, such as {extra[0]}, which Plimsoll does not apply. {MERGE}")
    if not pairs:
        raise Unusable("It has no weights in it. Save or download it again.")
    for layer, pair in pairs.items():
        if re.search(r"\.(experts|switch_mlp)\b", layer):
            raise Unusable(f"It changes experts, such as {layer}, which Plimsoll does not adapt. {MERGE}")
        if not pair.rank:
            raise Unusable(f"Its weights for {layer} are not the two matrices of a linear layer. {MERGE}")
        if config.get("ensure_weight_tying") and pair.is_embedding:
            raise Unusable(f"It uses ensure_weight_tying, which Plimsoll does not apply. {MERGE}")
    names = " and ".join(plain_name(name.removesuffix(_BASE_COPY)) for name in copies)
    return [f"Its copy of {names} is not used: the model keeps its own."] if copies else []


def _scales_are_sound(config: Mapping[str, Any]) -> bool:
    try:
        patterns = config.get("alpha_pattern") or {}
        for pattern in patterns:
            re.compile(rf"(.*\.)?({pattern})$")
        own = config["lora_parameters"]["scale"] if "lora_parameters" in config else config["lora_alpha"]
        return all(map(math.isfinite, [own, *patterns.values()]))
    except (AttributeError, LookupError, TypeError, OverflowError, RecursionError, re.error):
        return False
