"""The number format of the weights."""

from dataclasses import dataclass

from plimsoll.options.load import LoadOptions


@dataclass(frozen=True)
class Precision:
    dtype: str
    bits: int | None  # to quantise to while loading
    notices: tuple[str, ...]


def settle_precision(
    options: LoadOptions, stored_dtype: str, *, quantised: bool, recurrent: bool, on_gpu: bool
) -> Precision:
    bits = 4 if options.load_in_4bit else 8 if options.load_in_8bit else None
    notices: tuple[str, ...] = ()
    if bits and quantised:
        bits, notices = None, ("This model is already quantised, so it is loaded as it is.",)
    elif options.load_in_4bit and options.load_in_8bit:
        notices = ("Both 4-bit and 8-bit were asked for. The model is loaded in 4-bit.",)
    return Precision(options.dtype or _automatic_dtype(stored_dtype, recurrent, on_gpu), bits, notices)


def _automatic_dtype(stored: str, recurrent: bool, on_gpu: bool) -> str:
    if not on_gpu:
        return "float32" if stored == "float16" else stored  # on a CPU, float16 runs at half the speed
    # mlx-lm keeps a recurrent state in the weights' type, where 16-bit errors add up token by token.
    return "bfloat16" if stored == "float32" and not recurrent else stored
