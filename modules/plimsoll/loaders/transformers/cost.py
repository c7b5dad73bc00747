"""What this loader takes for a model."""

from collections.abc import Mapping, Sequence
from typing import Any

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.core.units import MIB
from plimsoll.loaders.cost import Cost, Footprint
from plimsoll.options.load import LoadOptions


def placements(shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Sequence[Mapping[str, Any]]:
    return [{}]


def footprint(facts: ModelFacts, shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Footprint:
    return Footprint(Cost(shape.weight_bytes, 2 * shape.cache_values * (options.n_ctx or 0), 0, 400 * MIB))
