"""The names and sizes of llama.cpp's number formats."""

import re
from collections.abc import Collection, Mapping
from typing import Final

DEFAULT_QUANT = "Q4_K_M"

# fmt: off
# llama_ftype in llama.h: what a file as a whole is called.
FILE_TYPES: Final[Mapping[str, int]] = {
    "F32": 0, "F16": 1, "Q4_0": 2, "Q4_1": 3, "Q8_0": 7, "Q5_0": 8, "Q5_1": 9, "Q2_K": 10, "Q3_K_S": 11,
    "Q3_K_M": 12, "Q3_K_L": 13, "Q4_K_S": 14, "Q4_K_M": 15, "Q5_K_S": 16, "Q5_K_M": 17, "Q6_K": 18,
    "IQ2_XXS": 19, "IQ2_XS": 20, "Q2_K_S": 21, "IQ3_XS": 22, "IQ3_XXS": 23, "IQ1_S": 24, "IQ4_NL": 25,
    "IQ3_S": 26, "IQ3_M": 27, "IQ2_S": 28, "IQ2_M": 29, "IQ4_XS": 30, "IQ1_M": 31, "BF16": 32, "TQ1_0": 36,
    "TQ2_0": 37, "MXFP4_MOE": 38, "NVFP4": 39, "Q1_0": 40, "Q2_0": 41, "F8_E4M3": 42,
}

# By ggml_type in ggml.h: the weights in a block, and its bytes.
TENSOR_BLOCKS: Final[Mapping[int, tuple[int, int]]] = {
    0: (1, 4), 1: (1, 2), 2: (32, 18), 3: (32, 20), 6: (32, 22), 7: (32, 24), 8: (32, 34), 9: (32, 36),
    10: (256, 84), 11: (256, 110), 12: (256, 144), 13: (256, 176), 14: (256, 210), 15: (256, 292),
    16: (256, 66), 17: (256, 74), 18: (256, 98), 19: (256, 50), 20: (32, 18), 21: (256, 110), 22: (256, 82),
    23: (256, 136), 24: (1, 1), 25: (1, 2), 26: (1, 4), 27: (1, 8), 28: (1, 8), 29: (256, 56), 30: (1, 2),
    34: (256, 54), 35: (256, 66), 39: (32, 17), 40: (64, 36), 41: (128, 18), 42: (64, 18), 43: (1, 1),
}

# What can be made without an importance matrix, with its usual bits per weight.
MAKEABLE_BITS: Final[Mapping[str, float]] = {
    "Q2_K": 3.2, "Q3_K_S": 3.7, "IQ3_S": 3.7, "IQ3_M": 3.8, "Q3_K_M": 4.0, "Q3_K_L": 4.3, "IQ4_XS": 4.5,
    "Q4_0": 4.7, "IQ4_NL": 4.7, "Q4_K_S": 4.7, "Q4_K_M": 4.9, "Q4_1": 5.1, "Q5_0": 5.6, "Q5_K_S": 5.6,
    "Q5_K_M": 5.7, "Q5_1": 6.1, "Q6_K": 6.6, "Q8_0": 8.5, "F16": 16, "BF16": 16, "F32": 32,
}
# fmt: on

_QUANT_IN_NAME = re.compile(
    r"(?<![A-Z0-9])(?:UD-)?(?:[IT]?Q\d(?:_(?:\d|K|NL|X{0,2}[SML]))*|BF16|FP?16|FP?32|[MN][XV]FP4(?:_MOE)?)"
    r"(?![A-Z0-9])"
)


def file_type_name(file_type: object) -> str | None:
    return next((name for name, number in FILE_TYPES.items() if number == file_type), None)


def quant_in_name(name: str) -> str | None:
    found: list[str] = _QUANT_IN_NAME.findall(name.upper())
    return found[-1] if found else None


def nearest_to_default(quants: Collection[str]) -> str:
    """`quants` may also be file names that hold one."""

    def distance(quant: str) -> tuple[float, bool, str]:
        excess = _bits(quant) - MAKEABLE_BITS[DEFAULT_QUANT]
        # Quality falls fast below four bits, so a larger file is the better stand-in.
        older_kind = 0 if "_K" in quant.upper() else 0.5
        return (max(excess, -3 * excess) + older_kind, quant != DEFAULT_QUANT, quant)

    return min(quants, key=distance)


def _bits(label: str) -> float:
    quant = (quant_in_name(label) or "F16").removeprefix("UD-")
    digits = re.findall(r"\d+", quant)
    return MAKEABLE_BITS.get(quant, int(digits[0]) + 0.7)
