"""Loading a Hugging Face folder with transformers."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import torch
import transformers

from plimsoll.core.errors import PlimsollError
from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import LoadReport
from plimsoll.loaders.transformers.adapters import apply_adapters
from plimsoll.loaders.transformers.caches import Network
from plimsoll.loaders.transformers.checkpoint import (
    Checkpoint,
    apply_rope_scaling,
    decoder_start,
    fix_long_rope,
    read_checkpoint,
    widen_on_load,
)
from plimsoll.loaders.transformers.compact import make_compact
from plimsoll.loaders.transformers.eye import Tower, open_processor
from plimsoll.loaders.transformers.failures import explain, require_all_weights
from plimsoll.loaders.transformers.families import SEEING
from plimsoll.loaders.transformers.methods import choose_caches
from plimsoll.loaders.transformers.offloading import place_by_name
from plimsoll.loaders.transformers.placement import (
    describe,
    keeps_16_bits,
    loading_environment,
    maps_in_place,
    placement_arguments,
)
from plimsoll.loaders.transformers.precision import Settled, bits_asked_for, settle
from plimsoll.loaders.transformers.probe import read_runtime
from plimsoll.loaders.transformers.reading import finish_quantising, sparing_memory
from plimsoll.loaders.transformers.rereading import Rereading
from plimsoll.loaders.transformers.separate import SeparateCaches
from plimsoll.loaders.transformers.sequences import TorchSequences
from plimsoll.loaders.transformers.tokenizer import open_tokenizer
from plimsoll.options.load import LoadOptions

_REREADS = "This kind of model must read its whole text again for each token, so long texts are slow."
_CARD_IS_FULL = "The GPU has no room for the model, so it runs on the CPU. Close what else uses the GPU."


def load_model(facts: ModelFacts, options: LoadOptions, hardware: Hardware, work: Work) -> TorchSequences:
    try:
        return _load(facts, options, hardware, work)
    except PlimsollError:
        raise
    except Exception as error:
        raise explain(facts, error) from error


def _load(facts: ModelFacts, options: LoadOptions, hardware: Hardware, work: Work) -> TorchSequences:
    assert options.n_ctx
    torch.set_num_threads(options.threads)
    checkpoint = read_checkpoint(facts)
    tokenizer = open_tokenizer(facts.path)
    runtime = read_runtime(options)
    settled = settle(options, checkpoint.traits, hardware, runtime)
    scaling_notice = apply_rope_scaling(checkpoint.config, options, facts.trained_context)
    rope_notice = fix_long_rope(checkpoint.config, options.n_ctx)
    if settled.widens:
        widen_on_load(checkpoint.config)
    os.environ.update(loading_environment(settled.device))
    _report_progress_to(work)
    in_place = maps_in_place(facts, settled, checkpoint.has_experts)
    with nullcontext() if in_place else sparing_memory():
        model = _load_weights(facts, checkpoint, settled, hardware)
        finish_quantising(model)
        if keeps_16_bits(facts, checkpoint.traits, settled, hardware):
            make_compact(model, work)
    apply_adapters(model, facts, work)
    processor, why_blind = _picture_processor(facts, checkpoint.config)
    caches = SeparateCaches(model) if processor else choose_caches(model, settled.options)
    device, offload_notice = _describe_device(model, settled)
    notices = (
        *settled.notices,
        scaling_notice,
        rope_notice,
        offload_notice,
        why_blind and f"This model cannot see pictures. {why_blind}",
        _REREADS if isinstance(caches, Rereading) else "",
    )
    report = LoadReport(
        settled.options,
        device,
        tuple(filter(None, notices)),
        decoder_start(model, facts.path),
        checkpoint.max_positions,
        long_positions=bool(rope_notice),
        sees=bool(processor),
        why_blind=why_blind,
    )
    sequences = TorchSequences(model, caches, tokenizer, report)
    if processor and isinstance(caches, SeparateCaches):
        sequences.eye = Tower(model, processor, caches)
    return sequences


def _picture_processor(facts: ModelFacts, config: Any) -> tuple[Any, str]:
    """Or why there is none, though the model has a tower. It can still write without one."""
    if not facts.sees:
        return None, ""
    way_out = "A GGUF file of it, with its projector, may see."
    if config.model_type not in SEEING:
        return None, f"Plimsoll shows none to a {config.model_type} model on transformers. {way_out}"
    try:
        return open_processor(facts.path, config), ""
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        return None, f"transformers could not read how it takes them ({cause}). {way_out}"


def _load_weights(facts: ModelFacts, checkpoint: Checkpoint, settled: Settled, hardware: Hardware) -> Network:
    options = settled.options
    cards = range(torch.cuda.device_count() if settled.device == "cuda" else 0)
    free_on_cards = [torch.cuda.mem_get_info(card)[0] for card in cards]
    arguments = placement_arguments(
        settled, hardware, free_on_cards, _cache_bytes(checkpoint.config, options)
    )
    if bits := bits_asked_for(options):
        arguments["quantization_config"] = quantisation = transformers.BitsAndBytesConfig(
            load_in_4bit=bits == 4,
            load_in_8bit=bits == 8,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_compute_dtype=options.dtype,
            llm_int8_enable_fp32_cpu_offload=True,  # or a model that overflows the GPU is refused
        )
        if room := arguments.pop("max_memory", None):
            arguments["device_map"] = place_by_name(checkpoint, str(options.dtype), quantisation, room)
    model, loading_info = checkpoint.auto_class.from_pretrained(
        facts.path,
        config=checkpoint.config,
        dtype=options.dtype,
        attn_implementation=options.attn_implementation,
        key_mapping=dict(checkpoint.renamed_weights) or None,
        trust_remote_code=False,
        use_kernels=False,  # they are code fetched from the hub
        ignore_mismatched_sizes=True,  # so that they are listed, and refused below by name
        output_loading_info=True,
        **arguments,
    )
    require_all_weights(facts, loading_info)
    return model


def _cache_bytes(config: Any, options: LoadOptions) -> int:
    """As if every layer kept every token, which is the most that it can be."""
    text = config.get_text_config(decoder=True)
    if not (heads := getattr(text, "num_attention_heads", 0)):
        return 0
    width = getattr(text, "head_dim", None) or text.hidden_size // heads
    per_token = 2 * text.num_hidden_layers * (getattr(text, "num_key_value_heads", None) or heads) * width
    return int(per_token * options.n_ctx * (4 if options.dtype == "float32" else 2))


def _describe_device(model: Network, settled: Settled) -> tuple[str, str | None]:
    # Only a model that is in several places has a map.
    places = getattr(model, "hf_device_map", {"": model.device}).values()
    names = {str(place).removeprefix("cuda:").replace("mps:0", "mps") for place in places}
    cards = range(torch.cuda.device_count() if settled.device == "cuda" else 0)
    if cards and names <= {"cpu", "disk"}:
        return describe(names, {})[0], _CARD_IS_FULL
    return describe(names, {str(card): torch.cuda.get_device_name(card) for card in cards})


def _report_progress_to(work: Work) -> None:
    def follow(items: Any) -> Iterator[Any]:
        for done, item in enumerate(items):
            work.report("Loading the weights", done / len(items))
            yield item

    def make_bar(factory: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if keywords.get("desc") == "Loading weights":
            return follow(arguments[0])
        return factory(*arguments, **keywords | {"disable": True})

    transformers.utils.logging.set_tqdm_hook(make_bar)
