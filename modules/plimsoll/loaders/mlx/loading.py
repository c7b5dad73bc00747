"""Loading a folder with MLX."""

from typing import Any

import mlx.core as mx
from mlx_lm.models.cache import make_prompt_cache

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import format_bytes
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import LoadReport
from plimsoll.loaders.mlx import network as networks
from plimsoll.loaders.mlx import rope, trials
from plimsoll.loaders.mlx.adapters import apply_adapters
from plimsoll.loaders.mlx.config import Config, apply_rope_scaling, read_config, text_part
from plimsoll.loaders.mlx.corrections import correct_layers
from plimsoll.loaders.mlx.limits import MemoryLimits, memory_limits
from plimsoll.loaders.mlx.precision import Precision, settle_precision
from plimsoll.loaders.mlx.probe import reachable_devices, recommended_working_set
from plimsoll.loaders.mlx.sequences import MlxSequences
from plimsoll.loaders.mlx.tokenizer import open_tokenizer
from plimsoll.loaders.mlx.weights import main_dtype, read_weights
from plimsoll.loaders.mlx.windows import restore_windows
from plimsoll.options.load import LoadOptions

_LEARNED_POSITIONS = ("gpt2", "gpt_bigcode")


def load(facts: ModelFacts, options: LoadOptions, hardware: Hardware, work: Work) -> MlxSequences:
    assert options.n_ctx
    limits = _limit_memory(hardware)
    tokenizer = open_tokenizer(facts.path)
    with networks.plain_failures(facts):
        config = read_config(facts.path)
        text = text_part(config)
        notices = apply_rope_scaling(text, options)
        notices += (about_long_positions := rope.fit_scaling_to_context(text, options.n_ctx))
        network, precision = _build(facts, config, options, work)
        notices += precision.notices
        size = networks.evaluate(network, "Loading the weights", work)
        rope.correct_scaling(network, text)
        correct_layers(network, text)
        empty = make_prompt_cache(network)
        window = restore_windows(network, empty, text, options.n_ctx)
        empty, cache_type, about_cache = trials.settle_cache(network, empty, options.cache_type or "f16")
        notices += about_cache + _about_limits(size, limits, window)
        settled = {
            "dtype": precision.dtype,
            "cache_type": cache_type,
            "load_in_4bit": precision.bits == 4,
            "load_in_8bit": precision.bits == 8,
        }
        report = LoadReport(
            options.updated(settled),
            {(): "CPU", ("metal",): "Metal", ("cuda",): "CUDA"}[reachable_devices()],
            tuple(notices),
            # MLX does not check an index, so beyond the table it would read whatever lies there.
            max_positions=text["n_positions"] if config["model_type"] in _LEARNED_POSITIONS else window,
            long_positions=bool(about_long_positions),
        )
        return MlxSequences(network, empty, tokenizer, report)


def _limit_memory(hardware: Hardware) -> MemoryLimits:
    limits = memory_limits(hardware, recommended_working_set())
    mx.set_memory_limit(limits.memory_bytes)
    mx.set_cache_limit(limits.buffer_cache_bytes)
    if limits.wired_bytes:
        mx.set_wired_limit(limits.wired_bytes)
    return limits


def _build(facts: ModelFacts, config: Config, options: LoadOptions, work: Work) -> tuple[Any, Precision]:
    """The stored arrays go out of scope here, so each is freed as soon as it has been cast or quantised."""
    weights = read_weights(facts.path, work)
    networks.settle_head(config, weights)
    stored_dtype = main_dtype(weights)
    precision = settle_precision(
        options,
        stored_dtype,
        quantised=networks.is_quantised(config),
        recurrent=any(name.endswith("A_log") for name in weights),
        on_gpu=bool(reachable_devices()),
    )
    network = networks.build_network(config, weights)
    if precision.dtype != stored_dtype:  # or else what was kept in float32 on purpose stays so
        networks.cast(network, precision.dtype)
    if precision.bits:
        networks.quantise(network, precision.bits)
    apply_adapters(network, facts, work)
    networks.use_own_head(network)
    return network, precision


def _about_limits(weights_bytes: int, limits: MemoryLimits, window: int | None) -> list[str]:
    notices = []
    if weights_bytes > limits.memory_bytes:
        notices.append(
            f"The weights take {format_bytes(weights_bytes)}, more than the "
            f"{format_bytes(limits.memory_bytes)} that MLX can use well here, so the model will be very "
            "slow. Try --load-in-4bit or a smaller model."
        )
    if window:
        notices.append(
            f"mlx-lm ignores this model's sliding window, so a text is limited to {window:,} tokens. "
            "For longer ones, load it with --loader transformers."
        )
    return notices
