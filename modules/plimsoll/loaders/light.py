"""The half of a loader that the app sees. It imports no model library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from plimsoll.core.hardware import Gpu, Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.options.load import COMMON_OPTIONS, LoadOptions


@dataclass(frozen=True)
class Finding:
    """What a probe learned by importing the library and running something small."""

    devices: tuple[str, ...]  # the accelerators within reach: "cuda", "metal", "vulkan", ...
    versions: Mapping[str, str] = field(default_factory=dict)  # beyond those of its Python packages
    metal_limit_bytes: int | None = None  # Metal's recommended working set
    other_gpus: tuple[Gpu, ...] = ()  # those that the hardware reading cannot see, as they were at the probe


class Loader(Protocol):
    """A loader inherits from this. The layers above ask it what it can do, and never go by its name."""

    name: str
    # Has the light `cost`, and the heavy `probe.probe`, `tokenizer.open_tokenizer` and `model.load_model`.
    package: str
    # Import name to distribution name, for each library that it cannot run without.
    libraries: Mapping[str, str]
    # Variables for its processes.
    environment: Mapping[str, str]
    option_names: tuple[str, ...]

    # Options that may not work here, which only a trial can tell. `probe.why_unavailable` answers for them.
    checked_options: tuple[str, ...] = ()
    # Where its `cost` module is, if not in `package`.
    cost_package: str | None = None
    # It reads models and adapters only as GGUF, so a Hugging Face folder must be converted for it.
    needs_gguf: bool = False
    # `dry_run.DryRun` in its package tells the true size of a language model's caches.
    has_dry_run: bool = False
    # If it takes `n_gpu_layers`: whether it heeds any number, or only 0.
    counts_gpu_layers: bool = True
    # If it takes `lora`: whether an adapter may change the layers for pictures or sound.
    adapts_senses: bool = False

    def refusal(self, facts: ModelFacts) -> str | None:
        """Why it cannot read this model, and the way out."""

    def preference(self, facts: ModelFacts, hardware: Hardware) -> tuple[int, str]:
        """Of the loaders that can read a model, the highest number wins. The sentence says why."""


DEFAULT_CONTEXT = 4096
# An encoder-decoder model works through many short rows at once: here, 16 with 5 beams each.
_ENCODER_DECODER_CONTEXT = 8192
_ENCODER_DECODER_SEQUENCES = 80


def settle_common(
    loader: Loader, facts: ModelFacts, options: LoadOptions, hardware: Hardware
) -> tuple[LoadOptions, list[str]]:
    """Fills in the automatic values that every loader shares, with a notice for each surprise."""
    notices = []
    trained = facts.trained_context
    n_ctx = options.n_ctx or max(16, min(DEFAULT_CONTEXT, trained or DEFAULT_CONTEXT))
    if facts.encoder_decoder:  # its trained length limits one row, and the context is a pool for all
        n_ctx = options.n_ctx or _ENCODER_DECODER_CONTEXT
        options = options.updated({"n_seq": _ENCODER_DECODER_SEQUENCES} | options.given())
    elif (
        trained
        and n_ctx > trained
        and (options.rope_scaling == "none" or "rope_scaling" not in loader.option_names)
    ):
        notices.append(
            f"The context of {n_ctx:,} tokens is longer than the {trained:,} that this model was trained on. "
            "Text beyond that length may turn to nonsense without RoPE scaling."
        )
    threads = options.threads or hardware.usable_cores
    if threads > hardware.usable_cores:
        notices.append(
            f"{threads} threads were asked for, but {hardware.usable_cores} cores are usable. "
            "More threads than cores is usually much slower."
        )
    defaults = LoadOptions()
    ignored = [
        name
        for name in options.given()
        if name not in (*COMMON_OPTIONS, *loader.option_names, "drafting")  # which can only be turned off
        and getattr(options, name) != getattr(defaults, name)
    ]
    if ignored:
        notices.append(f"The {loader.name} loader does not use {', '.join(ignored)}.")
    changes = {name: getattr(defaults, name) for name in ignored}
    options = options.updated(changes)
    filled = {"n_ctx": n_ctx, "threads": threads, "cache_type": options.cache_type or "f16"}
    return options.updated(filled | {"loader": loader.name, "mmap": options.mmap is not False}), notices
