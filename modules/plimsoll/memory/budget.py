"""How much memory is really to be had. Swap never counts."""

from dataclasses import dataclass
from typing import Literal

from plimsoll.core.hardware import Hardware
from plimsoll.core.units import GIB, MIB
from plimsoll.loaders.cost import Cost, Footprint

_GPU_MARGIN = 256 * MIB
_LEAST_FOR_THE_SYSTEM = {"Darwin": 2 * GIB, "Linux": GIB // 2}


@dataclass(frozen=True)
class Pool:
    """One kind of memory, and what the model takes of it."""

    kind: Literal["ram", "metal", "card"]  # Metal's is a limit within RAM, not more memory
    name: str
    capacity_bytes: int
    others_bytes: int  # in use by other programs
    budget_bytes: int  # for the model, as things are: the load line
    ceiling_bytes: int  # for the model, with other programs closed
    cost: Cost

    @property
    def verdict(self) -> Literal["fits", "tight", "too_big"]:
        if self.cost.total <= self.budget_bytes:
            return "fits"
        return "tight" if self.cost.total <= self.ceiling_bytes else "too_big"


def pools(footprint: Footprint, hardware: Hardware, named_budget: int | None) -> tuple[Pool, ...]:
    """RAM first. A named budget is for the whole model, so what lies on a card counts against it."""
    if not footprint.gpu.total:
        return (_ram(footprint.host, hardware, named_budget),)
    if hardware.unified_memory:
        ram = _ram(footprint.host + footprint.gpu, hardware, named_budget)
        if not hardware.apple_silicon:
            return (ram,)
        limit = metal_limit(hardware)
        return ram, Pool("metal", "Metal's share", limit, 0, limit, limit, footprint.gpu)
    rooms = [max(1, gpu.free_bytes - _GPU_MARGIN) for gpu in hardware.gpus]
    cards = []
    for gpu, room in zip(hardware.gpus, rooms, strict=True):
        share, whole = room / sum(rooms), footprint.gpu  # layers are dealt out by free memory
        cost = Cost(
            int(whole.weights * share),
            int(whole.cache * share),
            whole.compute // len(rooms),
            whole.runtime // len(rooms),
        )
        # A card cannot swap, so there is no tight fit: what is not free now cannot be had.
        cards.append(
            Pool("card", gpu.name, gpu.total_bytes, gpu.total_bytes - gpu.free_bytes, room, room, cost)
        )
    left = None if named_budget is None else max(0, named_budget - footprint.gpu.total)
    return _ram(footprint.host, hardware, left), *cards


def metal_limit(hardware: Hardware) -> int:
    """Metal's own figure where a loader has read it; else the share that macOS is known to grant."""
    total = hardware.ram_total_bytes
    return hardware.metal_limit_bytes or (total * 2 // 3 if total <= 32 * GIB else total * 3 // 4)


def ram_margin(total_bytes: int) -> int:
    """What the plan keeps free."""
    return min(max(total_bytes // 20, 128 * MIB), 2 * GIB)


def _ram(cost: Cost, hardware: Hardware, named_budget: int | None) -> Pool:
    total = hardware.ram_total_bytes
    to_be_had = min(total, hardware.ram_available_bytes + hardware.ram_reclaimable_bytes)
    margin = ram_margin(total)
    budget = max(0, to_be_had - margin)
    ceiling = max(budget, total - margin - _LEAST_FOR_THE_SYSTEM.get(hardware.system, 0))
    if named_budget is not None:
        budget = ceiling = named_budget
    return Pool("ram", "Memory", total, total - to_be_had, budget, ceiling, cost)
