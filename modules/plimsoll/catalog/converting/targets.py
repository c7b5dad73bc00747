"""What is worth making from a model, and about how large it would be."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from plimsoll.catalog.converting import conversion, mlx_conversion
from plimsoll.catalog.quants import MAKEABLE_BITS, nearest_to_default
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.extension import is_foreign

_MLX_BITS = (8, 6, 5, 4, 3, 2)
_USUAL_MLX_BITS = 4


@dataclass(frozen=True)
class Target:
    format: Literal["gguf", "mlx"]
    quant: str  # as `Catalog.convert` or `convert_to_mlx` takes it; empty keeps the precision
    size_bytes: int
    usual: bool  # the best choice in its format for most people
    exists: bool  # its name is taken in the models folder
    requantises: bool  # which loses more than starting from 16 bits


def can_convert(source: ModelFacts) -> bool:
    return bool(_gguf_quants(source))


def targets(source: ModelFacts, models_folder: Path, with_mlx: bool) -> list[Target]:
    """Largest first in each format. None is more precise than `source`, since that would only waste room."""
    source_bits = conversion.bits_per_weight(source)

    def target(kind: Literal["gguf", "mlx"], quant: str, bits: float, usual: bool, name: str) -> Target:
        size = int(source.size_bytes * bits / source_bits)
        requantises = source_bits < 8 and bits < source_bits
        return Target(kind, quant, size, usual, os.path.lexists(models_folder / name), requantises)

    quants = _gguf_quants(source)
    if not quants:
        return []
    # An old file is best carried over as it is.
    usual = quants[0] if source.format == "ggml" else nearest_to_default(quants)
    found = [
        target(
            "gguf",
            quant,
            MAKEABLE_BITS.get(quant, source_bits),
            quant == usual,
            conversion.default_name(source, quant),
        )
        for quant in quants
    ]
    if with_mlx and source.format in ("safetensors", "pytorch"):
        found.append(target("mlx", "", source_bits, False, mlx_conversion.default_name(source, None)))
        for bits in _MLX_BITS:
            name = mlx_conversion.default_name(source, bits)
            # Each group of 64 weights has a 16-bit scale and bias.
            found.append(target("mlx", f"{bits}-bit", bits + 0.5, bits == _USUAL_MLX_BITS, name))
    return found


def _gguf_quants(source: ModelFacts) -> list[str]:
    if source.format == "mlx" or is_foreign(source) or (source.problem and source.format != "ggml"):
        return []
    source_bits = conversion.bits_per_weight(source)
    smaller = [quant for quant, bits in MAKEABLE_BITS.items() if bits < source_bits][::-1]
    return smaller if source.format == "gguf" else ["", *smaller]
