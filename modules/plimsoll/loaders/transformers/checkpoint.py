"""What a folder says of its model, and whether the installed libraries can run it."""

import importlib.util
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import transformers
from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING

from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation
from plimsoll.core.model import ModelFacts
from plimsoll.loaders import mamba_ssm
from plimsoll.loaders.rope_scaling import stretch_rope
from plimsoll.loaders.transformers import families
from plimsoll.loaders.transformers.failures import cannot_load
from plimsoll.loaders.transformers.precision import Traits, count_parameters
from plimsoll.options.load import LoadOptions

# For each `quant_method`: its name for people, and the packages that transformers runs it with.
_BACK_ENDS: Final[Mapping[str, tuple[str, tuple[str, ...]]]] = {
    "gptq": ("GPTQ", ("gptqmodel", "optimum")),
    "awq": ("AWQ", ("gptqmodel",)),
    "compressed-tensors": ("compressed-tensors (FP8, AWQ or the like)", ("compressed-tensors",)),
    "bitsandbytes": ("bitsandbytes", ("bitsandbytes",)),
}


@dataclass(frozen=True)
class Checkpoint:
    config: Any
    auto_class: Any
    traits: Traits
    renamed_weights: Mapping[str, str]  # patterns in the files' names, and what transformers calls them

    @property
    def has_experts(self) -> bool:
        text = self.config.get_text_config(decoder=True)
        return any(getattr(text, name, None) for name in ("num_experts_per_tok", "moe_k", "moe_topk"))

    @property
    def max_positions(self) -> int | None:
        if self.traits.family not in families.POSITION_TABLE:
            return None
        text = self.config.get_text_config()
        return int(getattr(text, "max_position_embeddings", None) or text.max_seq_len)


def read_checkpoint(facts: ModelFacts) -> Checkpoint:
    written = json.loads((facts.path / "config.json").read_bytes())
    quantisation = _quantisation(facts, written)
    renamed = {}
    if translated := mamba_ssm.translate_config(written):
        config = transformers.AutoConfig.for_model(**translated)
        renamed = {r"^backbone\.embedding\.": mamba_ssm.translate_weight_name("backbone.embedding.")}
    else:
        _require_known_family(facts, written)
        config = transformers.AutoConfig.from_pretrained(facts.path, trust_remote_code=False)
    auto_class = _auto_class(facts, config)
    model_class = auto_class._model_mapping[type(config)]
    text = config if config.is_encoder_decoder else config.get_text_config()
    traits = Traits(
        text.model_type,
        count_parameters(facts, quantisation),
        quantisation,
        model_class._supports_sdpa,
        model_class._supports_flash_attn,
    )
    return Checkpoint(config, auto_class, traits, renamed)


def apply_rope_scaling(config: Any, options: LoadOptions, trained: int | None) -> str:
    """Returns a notice if it cannot be applied."""
    text = config.get_text_config(decoder=True)
    # Falcon has the settings even where it takes ALiBi instead.
    rope = None if getattr(text, "alibi", False) else getattr(text, "rope_parameters", None)
    stretched, notice = stretch_rope(rope, options, getattr(text, "max_position_embeddings", trained))
    if stretched:
        text.rope_parameters = stretched
        if getattr(text, "head_dim", 0) is None:  # as in Mixtral, where YaRN would stumble over it
            text.head_dim = text.hidden_size // text.num_attention_heads
    return notice


def fix_long_rope(config: Any, n_ctx: int) -> str | None:
    """LongRoPE changes its frequencies once a text passes some length, which spoils all that is cached.

    So one set is used throughout, chosen by the context. Returns a notice if that is the long one.
    """
    rope = getattr(config.get_text_config(decoder=True), "rope_parameters", None) or {}
    if rope.get("rope_type") != "longrope" or n_ctx <= (short := rope["original_max_position_embeddings"]):
        return None
    rope["short_factor"] = rope["long_factor"]
    return (
        f"With a context above {short:,} tokens this model uses its long-range positions for every text, "
        "which may make short ones slightly worse."
    )


def widen_on_load(config: Any) -> None:
    holder = config if getattr(config, "quantization_config", None) else config.get_text_config(decoder=True)
    holder.quantization_config["dequantize"] = True


def _require_known_family(facts: ModelFacts, written: Mapping[str, Any]) -> None:
    family = written.get("model_type")
    if isinstance(family, str) and family in transformers.CONFIG_MAPPING:
        return
    if written.get("auto_map"):
        raise cannot_load(
            facts,
            "it needs the Python code in its own folder, which Plimsoll does not run",
            "Use a GGUF file of it, or a version made for transformers itself.",
        )
    raise cannot_load(
        facts,
        f"it does not know the architecture {family}" if family else "config.json names no model_type",
        f"A newer version may know it: try `{Installation.locate().upgrading('transformers')}`. "
        "Or llama.cpp may run a GGUF file of it.",
    )


def _auto_class(facts: ModelFacts, config: Any) -> Any:
    candidates = (
        [transformers.AutoModelForSeq2SeqLM]
        if config.is_encoder_decoder
        else [transformers.AutoModelForCausalLM, transformers.AutoModelForImageTextToText]
    )
    if facts.sees and config.model_type in families.SEEING:  # the other may load only the text's part
        candidates.reverse()
    for candidate in candidates:
        if type(config) in candidate._model_mapping:
            return candidate
    raise cannot_load(facts, "this kind of model does not write text from text", "Choose a language model.")


def _quantisation(facts: ModelFacts, written: Mapping[str, Any]) -> str | None:
    settings = written.get("quantization_config") or (written.get("text_config") or {}).get(
        "quantization_config"
    )
    if not isinstance(settings, dict):
        return None
    by_flags = settings.get("load_in_4bit") or settings.get("load_in_8bit")
    method = "bitsandbytes" if by_flags else str(settings.get("quant_method", "an unnamed method")).lower()
    # transformers would take the packed numbers for plain weights.
    if method not in AUTO_QUANTIZER_MAPPING and not by_flags:
        raise cannot_load(
            facts,
            f"it cannot read weights quantised with {method}",
            "Use the unquantised model, or a GGUF file of it.",
        )
    name, packages = _BACK_ENDS.get(method, (method, ()))
    if missing := [
        package for package in packages if not importlib.util.find_spec(package.replace("-", "_"))
    ]:
        raise PlimsollError(
            f"{facts.name} is quantised with {name}, which transformers {transformers.__version__} runs "
            f"only with {' and '.join(missing)} installed. Run `pip install {' '.join(missing)}` in "
            "Plimsoll's Python environment, or use a GGUF file of the model."
        )
    return method


def decoder_start(model: Any, path: Path) -> tuple[int, ...]:
    if not model.config.is_encoder_decoder:
        return ()
    settings = model.generation_config
    starts = (
        settings.decoder_start_token_id,
        getattr(model.config, "decoder_start_token_id", None),
        settings.bos_token_id,
    )
    start = next((token for token in starts if token is not None), None)
    if start is None:
        raise PlimsollError(
            f"{path / 'config.json'} has no decoder_start_token_id. Add it, or fetch the model again."
        )
    forced = settings.forced_bos_token_id
    return (start,) if forced is None else (start, forced)
