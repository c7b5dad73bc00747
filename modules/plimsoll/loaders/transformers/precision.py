"""Settling device, number format, attention and quantisation together, before anything is loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import format_bytes
from plimsoll.loaders.transformers.families import OVERFLOWS_FLOAT16
from plimsoll.options.load import LoadOptions

Device = Literal["cuda", "mps", "cpu"]

_FAST_BFLOAT16 = frozenset({"avx512_bf16", "amx_bf16", "bf16"})
# Of the memory that is free, the share that weights may take and leave room to work.
_ROOM_FOR_WEIGHTS = 0.85
# transformers computes in these only with kernels that it fetches from the hub and runs, even on a GPU.
WIDENED = ("fp8", "mxfp4")


@dataclass(frozen=True)
class Runtime:
    """What the installed libraries can do on this computer."""

    accelerator: Device = "cpu"
    accelerator_has_bfloat16: bool = False
    cuda_capability: tuple[int, int] = (0, 0)
    has_flash_attention: bool = False
    # Why bitsandbytes fails, by number of bits. Only what was asked for has been tried.
    bitsandbytes_problems: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Traits:
    """What matters here of a model."""

    family: str
    parameters: int
    quantisation: str | None = None  # the `quant_method` of a checkpoint that is stored quantised
    supports_sdpa: bool = True
    supports_flash_attention: bool = True


@dataclass(frozen=True)
class Settled:
    device: Device
    options: LoadOptions  # as they will really be
    weights_bytes: int  # roughly
    notices: tuple[str, ...]
    widens: bool


def count_parameters(facts: ModelFacts, quantisation: str | None) -> int:
    """From the size of the files, which is near enough to choose a number format by."""
    if quantisation == "mxfp4":  # two to a byte, and each is widened
        return facts.size_bytes * 2
    if quantisation:
        return facts.size_bytes if quantisation == "fp8" else facts.size_bytes // 2
    return facts.size_bytes // (2 if facts.quant in ("bfloat16", "float16") else 4)


def choose_device(options: LoadOptions, runtime: Runtime) -> Device:
    return "cpu" if options.n_gpu_layers == 0 else runtime.accelerator


def bits_asked_for(options: LoadOptions) -> int | None:
    return 4 if options.load_in_4bit else 8 if options.load_in_8bit else None


def settle(options: LoadOptions, traits: Traits, hardware: Hardware, runtime: Runtime) -> Settled:
    device = choose_device(options, runtime)
    room = _room(options, device, hardware)
    bits, bits_notice = _bits(options, traits, runtime, room)
    dtype, dtype_notice = _dtype(options, traits, hardware, runtime, bits)
    attention, attention_notice = _attention(options, traits, runtime, dtype)
    weights_bytes = traits.parameters * (bits or (32 if dtype == "float32" else 16)) // 8
    if bits_asked_for(options) in runtime.bitsandbytes_problems and not traits.quantisation:
        verdict = "which fits" if weights_bytes <= room else "which may not fit; a GGUF file would be smaller"
        instead = f"{bits}-bit" if bits else dtype
        bits_notice += f" The model is loaded in {instead} instead: {format_bytes(weights_bytes)}, {verdict}."
    changes = {
        "dtype": dtype,
        "attn_implementation": attention,
        "load_in_4bit": bits == 4,
        "load_in_8bit": bits == 8,
        "n_gpu_layers": 0 if device == "cpu" else None,
    }
    notices = (
        _device_notice(options, hardware, device),
        bits_notice,
        dtype_notice,
        attention_notice,
        _checkpoint_notice(traits, dtype),
    )
    widens = traits.quantisation in WIDENED
    return Settled(device, options.updated(changes), weights_bytes, tuple(filter(None, notices)), widens)


def _room(options: LoadOptions, device: Device, hardware: Hardware) -> float:
    free = sum(gpu.free_bytes for gpu in hardware.gpus) if device == "cuda" else hardware.ram_available_bytes
    return min(free, options.budget_bytes or free) * _ROOM_FOR_WEIGHTS


def _device_notice(options: LoadOptions, hardware: Hardware, device: Device) -> str:
    if options.n_gpu_layers == 0:
        return ""
    if device == "cpu" and hardware.gpus:
        return f"This build of PyTorch cannot use the {hardware.gpus[0].name}, so the model runs on the CPU."
    if options.n_gpu_layers and device == "cpu":
        return "There is no GPU to put layers on, so the model runs on the CPU."
    if options.n_gpu_layers:
        return "transformers puts as many layers on the GPU as fit. Of n_gpu_layers it heeds only 0."
    return ""


def _bits(options: LoadOptions, traits: Traits, runtime: Runtime, room: float) -> tuple[int | None, str]:
    asked = bits_asked_for(options)
    if not asked:
        return None, ""
    if traits.quantisation:
        return (
            None,
            f"This model is already quantised ({traits.quantisation}), so {asked}-bit is not applied.",
        )
    if problem := runtime.bitsandbytes_problems.get(asked):
        other = 8 if asked == 4 else 4
        worth_it = other not in runtime.bitsandbytes_problems and traits.parameters * 2 > room
        return other if worth_it else None, f"{asked}-bit loading is not available: {problem}"
    both = options.load_in_4bit and options.load_in_8bit
    return asked, "Both 4-bit and 8-bit were asked for; 4-bit is used." if both else ""


def _dtype(
    options: LoadOptions, traits: Traits, hardware: Hardware, runtime: Runtime, bits: int | None
) -> tuple[str, str]:
    """bfloat16 wherever the hardware computes in it, because it has the range of float32."""
    device = choose_device(options, runtime)
    overflows = traits.family in OVERFLOWS_FLOAT16
    automatic, notice = "bfloat16", ""
    if device != "cpu" and not runtime.accelerator_has_bfloat16:
        automatic = "float32" if overflows else "float16"
    elif device == "cpu" and not hardware.cpu_features & _FAST_BFLOAT16:
        if bits or traits.parameters * 4 <= _room(options, device, hardware):
            automatic = "float32"
        else:
            notice = "float32 would not fit in memory, so bfloat16 is used, which is slower on this CPU."
    # Their GPU kernels are written for float16, and their CPU kernels for 16 bits.
    if traits.quantisation in ("gptq", "awq"):
        kernels = "bfloat16" if device == "cpu" or (overflows and automatic == "bfloat16") else "float16"
        if options.dtype in (None, kernels):
            return kernels, ""
        return kernels, f"This {traits.quantisation.upper()} model runs in {kernels}, not {options.dtype}."
    if options.dtype == "float16" and overflows:
        return automatic, f"This kind of model overflows in float16, so {automatic} is used."
    if options.dtype == "bfloat16" and device != "cpu" and not runtime.accelerator_has_bfloat16:
        return automatic, f"This GPU cannot compute in bfloat16, so {automatic} is used."
    return (options.dtype, "") if options.dtype else (automatic, notice)


def _attention(options: LoadOptions, traits: Traits, runtime: Runtime, dtype: str) -> tuple[str, str]:
    usual, name = ("sdpa", "SDPA") if traits.supports_sdpa else ("eager", "eager attention")
    asked = options.attn_implementation or usual
    if asked == "sdpa" and not traits.supports_sdpa:
        return usual, f"This kind of model cannot use SDPA, so {name} is used."
    if asked == "flash_attention_2":
        on_cuda = choose_device(options, runtime) == "cuda"
        obstacles = {
            "needs an NVIDIA GPU": not on_cuda,
            "needs an Ampere card or a newer one": runtime.cuda_capability < (8, 0),
            "is not supported by this kind of model": not traits.supports_flash_attention,
            "cannot compute in float32": dtype == "float32",
            "needs the flash-attn package, which is not installed": not runtime.has_flash_attention,
        }
        if obstacle := next((text for text, present in obstacles.items() if present), None):
            return usual, f"FlashAttention {obstacle}, so {name} is used."
    return asked, ""


def _checkpoint_notice(traits: Traits, dtype: str) -> str:
    if traits.quantisation not in WIDENED:
        return ""
    return (
        f"The {traits.quantisation.upper()} weights are widened to {dtype}, and take more memory than the "
        "files. A GGUF file of the model stays small."
    )
