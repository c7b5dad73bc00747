"""Where a model runs, and in which number format."""

from plimsoll.core.hardware import Hardware

_FAST_BFLOAT16 = frozenset({"avx512_bf16", "amx_bf16", "bf16"})


def automatic_dtype(device: str, hardware: Hardware, gpu_has_bfloat16: bool) -> str:
    """bfloat16 wherever the hardware computes in it, because float16 overflows on some models."""
    if device == "cpu":
        return "bfloat16" if hardware.cpu_features & _FAST_BFLOAT16 else "float32"
    return "bfloat16" if gpu_has_bfloat16 else "float16"
