"""What an extension's model takes: what it declared, and our share of its process. All of it is RAM."""

from collections.abc import Mapping, Sequence
from typing import Any

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.core.units import MIB
from plimsoll.loaders.cost import Cost, Footprint
from plimsoll.options.load import LoadOptions

_BARE_PROCESS = 70 * MIB


def placements(shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Sequence[Mapping[str, Any]]:
    return [{}]


def footprint(facts: ModelFacts, shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Footprint:
    """A cache value is a byte here."""
    return Footprint(Cost(shape.weight_bytes, shape.cache_values * (options.n_ctx or 0), 0, _BARE_PROCESS))
