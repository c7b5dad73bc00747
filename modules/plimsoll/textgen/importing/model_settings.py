"""What textgen's config-user.yaml says of a model, in our terms."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.options.load import LoadOptions
from plimsoll.textgen.flag_table import RESPELT
from plimsoll.textgen.flags import our_layers, stretches
from plimsoll.textgen.loader_names import our_loader

# textgen saves every control, also those that were never touched.
_UNSET = ("", "none", "false", "0", "0.0")
_UNTOUCHED = {
    "alpha_value": 1,
    "compress_pos_emb": 1,
    "parallel": 1,
    "quant_type": "nf4",
    "split_mode": "layer",
    "instruction_template": "Custom (obtained from model metadata)",
}
_LAYERS = ("gpu_layers", "n_gpu_layers")


@dataclass
class ModelSettings:
    options: dict[str, Any] = field(default_factory=dict)
    template: str = ""  # a file's stem
    left: dict[str, str] = field(default_factory=dict)  # why, by key


def matches(pattern: str, name: str) -> bool:
    """textgen saves a name with a $ after it, and escapes nothing in it."""
    pattern, name = pattern.lower(), name.lower()
    with contextlib.suppress(re.error, OverflowError, RecursionError):
        return pattern.removesuffix("$") == name or bool(re.match(pattern, name))
    return False


def translate_model_settings(values: Mapping[str, Any]) -> ModelSettings:
    found, options = ModelSettings(), LoadOptions()
    chosen = {key: value for key, value in values.items() if _is_chosen(key, value)}
    found.template = str(chosen.pop("instruction_template", ""))
    if not chosen.get("load_in_4bit"):
        chosen.pop("compute_dtype", None)
    # The length is only a fallback, and --cpu wins over a count of layers.
    for key in sorted(chosen, key=lambda key: (key != "truncation_length", key == "cpu")):
        try:
            options = options.updated(_as_ours(key, chosen[key]))
        except PlimsollError as error:
            found.left[key] = str(error)
    found.options = {name: value for name, value in options.given().items() if value is not None}
    if str(chosen.get("truncation_length", options.n_ctx)) != str(options.n_ctx):
        found.left.setdefault("truncation_length", "Here a prompt may use the whole context.")
    return found


def _is_chosen(key: str, value: Any) -> bool:
    word = str(value).strip().lower()
    untouched = str(_UNTOUCHED.get(key)).lower()
    return (key in _LAYERS and word == "0") or word not in (*_UNSET, untouched, f"{untouched}.0")


def _as_ours(key: str, value: Any) -> dict[str, Any]:
    if respelt := RESPELT.get(f"--{key.replace('_', '-')}"):
        return dict([respelt])
    if key == "loader":
        if (loader := our_loader(str(value))) not in ("llama.cpp", "transformers"):
            raise PlimsollError(f"Plimsoll has no loader {value}, so the model's files decide.")
        return {key: loader}
    if key in _LAYERS:
        return {key: our_layers(value)}
    if key == "no_mmap":
        return {"mmap": False}
    if key == "truncation_length":
        return {"n_ctx": value}
    if key == "compress_pos_emb" and stretches(value):
        return {"rope_scaling": "linear"}
    if LoadOptions.knows(key) or any(key in each.about.switches for each in LoadOptions.declared().values()):
        return {key: value}
    raise PlimsollError("Plimsoll keeps no such setting for a model.")
