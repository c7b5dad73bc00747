"""Loading a GGUF model."""

import ctypes
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import llama_cpp

from plimsoll.core.errors import PlimsollError
from plimsoll.core.hardware import Hardware
from plimsoll.core.installation import Installation
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import MOST_DRAFTED, LoadReport
from plimsoll.loaders.llama_cpp.adapters import apply_adapters
from plimsoll.loaders.llama_cpp.library import Device, Library
from plimsoll.loaders.llama_cpp.sequences import LlamaSequences
from plimsoll.loaders.llama_cpp.tokenizer import GgufTokenizer
from plimsoll.options.load import LoadOptions

_CACHE_TYPES = {
    "f16": llama_cpp.GGML_TYPE_F16,
    "q8_0": llama_cpp.GGML_TYPE_Q8_0,
    "q4_0": llama_cpp.GGML_TYPE_Q4_0,
}
_LOAD_MODES = {  # by (mmap, mlock)
    (False, False): llama_cpp.LLAMA_LOAD_MODE_NONE,
    (True, False): llama_cpp.LLAMA_LOAD_MODE_MMAP,
    (False, True): llama_cpp.LLAMA_LOAD_MODE_MLOCK,
    (True, True): llama_cpp.LLAMA_LOAD_MODE_MMAP_MLOCK,
}
_FLASH_ATTENTION = {
    None: llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO,
    False: llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED,
    True: llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED,
}
_ROPE_SCALINGS = {
    "linear": llama_cpp.LLAMA_ROPE_SCALING_TYPE_LINEAR,
    "yarn": llama_cpp.LLAMA_ROPE_SCALING_TYPE_YARN,
}
_MOST_LAYERS = 1024


class _Override(ctypes.Structure):
    """llama_model_tensor_buft_override, which llama-cpp-python lacks."""

    _fields_ = (("pattern", ctypes.c_char_p), ("buffer_type", ctypes.c_void_p))


def load_model(facts: ModelFacts, options: LoadOptions, hardware: Hardware, work: Work) -> LlamaSequences:
    assert options.n_ctx and options.cache_type
    library = Library()
    devices = [] if options.n_gpu_layers == 0 else library.devices()  # asking a card takes memory on it
    notices = []
    # The memory plan has left it automatic only if it saw no GPU.
    gpu_layers = 0 if not devices else _MOST_LAYERS if options.n_gpu_layers is None else options.n_gpu_layers
    if not devices and hardware.gpus and options.n_gpu_layers != 0:
        notices.append(
            f"This build of llama.cpp cannot use the {hardware.gpus[0].name}, so the model runs on the CPU. "
            f"`{Installation.locate().command('doctor')}` says how to mend that."
        )
    elif not devices and options.n_gpu_layers:
        notices.append("GPU layers were asked for, but there is no GPU, so the model runs on the CPU.")

    model = _load_weights(library, facts.path, options, gpu_layers, work)
    if llama_cpp.llama_model_has_encoder(model) or llama_cpp.llama_model_is_diffusion(model):
        raise PlimsollError(
            f"{facts.name} ({facts.architecture}) is not a decoder-only model, which the llama.cpp loader "
            "needs. Load its Hugging Face folder with transformers."
        )
    layers = llama_cpp.llama_model_n_layer(model) + llama_cpp.llama_model_n_layer_nextn(model) + 1
    n_batch = max(min(options.n_batch, options.n_ctx), options.n_seq)
    options = options.updated({"n_gpu_layers": min(gpu_layers, layers), "n_batch": n_batch})
    if options.flash_attention is False and options.cache_type != "f16":
        notices.append(f"A {options.cache_type} cache needs flash attention, so that is on.")
        options = options.updated({"flash_attention": True})
    work.report("Setting up the context")
    context = _make_context(library, model, options)
    apply_adapters(library, model, context, facts, work)
    if any("failed to mlock" in line for line in library.warnings):
        notices.append(
            "The weights could not be locked in memory. Raise the limit (`ulimit -l`) or turn mlock off."
        )
    # Weights that stay in RAM are sent to the GPU for each chunk of a prompt, which pays for a large one.
    streams_weights = bool(devices) and (gpu_layers < layers or bool(options.n_cpu_moe))
    device = _describe_device(devices, min(gpu_layers, layers), layers)
    report = LoadReport(
        options,
        device,
        tuple(notices),
        smallest_chunk=256 if streams_weights else 2,
        long_positions=_has_long_positions(model, context),
    )
    sequences = LlamaSequences(library, context, GgufTokenizer(library, model), report)
    if facts.projector:
        work.report("Loading the vision projector")
        _give_sight(sequences, library, context, facts.projector)
    return sequences


def _give_sight(sequences: LlamaSequences, library: Library, context: Any, projector: Path) -> None:
    """One that was only found beside the model must not keep it from loading."""
    from plimsoll.loaders.llama_cpp.eye import Projector  # which loads a library of its own

    report = sequences.report
    try:
        sequences.eye = Projector(library, context, projector, report.options, sequences.append_block)
        sequences.report = replace(report, sees=True)
    except PlimsollError as error:
        if report.options.mmproj:
            raise
        sequences.report = replace(report, why_blind=str(error), notices=(*report.notices, str(error)))


def _load_weights(library: Library, path: Path, options: LoadOptions, gpu_layers: int, work: Work) -> Any:
    def on_progress(fraction: float, _: Any) -> bool:
        work.report("Loading the weights", fraction)
        return True

    parameters = llama_cpp.llama_model_default_params()
    parameters.n_gpu_layers = gpu_layers
    parameters.load_mode = _LOAD_MODES[bool(options.mmap), options.mlock]
    parameters.progress_callback = llama_cpp.llama_progress_callback(on_progress)
    if options.n_cpu_moe and gpu_layers:
        layers = "|".join(map(str, range(min(options.n_cpu_moe, _MOST_LAYERS))))
        pattern = rf"blk\.({layers})\.ffn_(up|down|gate|gate_up)_(ch)?exps"
        overrides = (_Override * 2)(
            _Override(pattern.encode(), library.cpu_buffer_type())
        )  # a null one ends it
        parameters.tensor_buft_overrides = ctypes.addressof(overrides)
    return library.open_model(path, parameters)


def _make_context(library: Library, model: Any, options: LoadOptions) -> Any:
    parameters = llama_cpp.llama_context_default_params()
    parameters.n_ctx = max(options.n_ctx or 0, options.n_batch)
    parameters.n_batch = parameters.n_ubatch = options.n_batch
    # Without a limit on outputs, the compute buffer has room for the logits of a whole batch.
    parameters.n_outputs_max = max(options.n_seq, MOST_DRAFTED + 1)
    parameters.n_seq_max = options.n_seq
    parameters.flash_attn_type = _FLASH_ATTENTION[options.flash_attention]
    parameters.kv_unified = True  # one pool of tokens, not n_ctx / n_seq for each sequence
    parameters.n_threads = parameters.n_threads_batch = options.threads
    parameters.type_k = parameters.type_v = _CACHE_TYPES[options.cache_type or "f16"]
    trained = llama_cpp.llama_model_n_ctx_train(model)
    if options.rope_scaling != "none" and 0 < trained < parameters.n_ctx:
        parameters.rope_scaling_type = _ROPE_SCALINGS[options.rope_scaling]
        # On top of any scaling that the model already has.
        parameters.rope_freq_scale = (
            llama_cpp.llama_model_rope_freq_scale_train(model) * trained / parameters.n_ctx
        )
    library.listen()
    if context := llama_cpp.llama_init_from_model(model, parameters):
        return context
    raise library.failure(
        f"could not set up a context of {options.n_ctx:,} tokens with a {options.cache_type} cache",
        "Try a shorter context, fewer GPU layers or another cache type.",
    )


def _has_long_positions(model: Any, context: Any) -> bool:
    def value(key: bytes) -> bytes:
        text = ctypes.create_string_buffer(256)
        llama_cpp.llama_model_meta_val_str(model, key, cast(bytes, text), len(text))
        return text.value

    original = value(value(b"general.architecture") + b".rope.scaling.original_context_length")
    return original.isdigit() and llama_cpp.llama_n_ctx(context) > int(original)


def _describe_device(devices: list[Device], gpu_layers: int, layers: int) -> str:
    if not gpu_layers:
        return "CPU"
    return f"{' + '.join(device.description for device in devices)}, {gpu_layers} of {layers} layers"
