"""The sampling that a model's own files recommend."""

import contextlib
from collections.abc import Mapping
from typing import Any, Final

from plimsoll.core.errors import PlimsollError
from plimsoll.options.sampling import SamplingOptions

Recommended = tuple[tuple[str, float], ...]

# Lengths and beams are left out: they belong to the task that the file's author last ran.
_CONFIG_KEYS = (
    *("temperature", "top_p", "top_k", "min_p", "typical_p"),
    *("repetition_penalty", "presence_penalty", "frequency_penalty", "no_repeat_ngram_size"),
)
_GGUF_KEYS: Final[Mapping[str, str]] = {
    "temp": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "min_p": "min_p",
    "xtc_probability": "xtc_probability",
    "xtc_threshold": "xtc_threshold",
    "penalty_repeat": "repetition_penalty",
    "penalty_last_n": "repetition_penalty_range",
    "mirostat": "mirostat_mode",
    "mirostat_tau": "mirostat_tau",
    "mirostat_eta": "mirostat_eta",
}


def from_generation_config(config: Mapping[str, Any]) -> Recommended:
    values = {key: config.get(key) for key in _CONFIG_KEYS}
    if config.get("do_sample") is False:
        values["temperature"] = 0  # not do_sample, which would silence a temperature that the user sets
    return _valid(values)


def from_gguf(metadata: Mapping[str, Any]) -> Recommended:
    values = {name: metadata.get(f"general.sampling.{key}") for key, name in _GGUF_KEYS.items()}
    if values["repetition_penalty_range"] == 0:  # "off" to llama.cpp, and "everything" to us
        values["repetition_penalty"] = values["repetition_penalty_range"] = None
    return _valid(values)


def _valid(values: Mapping[str, Any]) -> Recommended:
    """A figure that makes no sense must not keep the model from loading."""
    valid: dict[str, float] = {}
    for name, value in values.items():
        if type(value) in (int, float):
            # GGUF holds 0.95 as 0.949999988.
            tidy = float(f"{value:.6g}") if isinstance(value, float) else value
            with contextlib.suppress(PlimsollError):
                valid |= SamplingOptions().updated({name: tidy}).given()
    return tuple(valid.items())
