"""Planning a model beside others that stay loaded. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from plimsoll.core.hardware import Hardware
from plimsoll.core.units import MIB
from plimsoll.loaders.light import DEFAULT_CONTEXT
from plimsoll.memory.budget import metal_limit
from plimsoll.memory.plan import Plan, Subject
from plimsoll.options.load import LoadOptions


def beside(subject: Subject, asked: LoadOptions, staying: Sequence[Plan]) -> tuple[Subject, LoadOptions]:
    """What is left once each of `staying` has its peak, whatever it holds now. A named budget is for all."""
    hardware = subject.hardware
    for plan in staying:
        hardware = _with_taken(hardware, plan)
    if staying and asked.budget_bytes is not None:
        left = asked.budget_bytes - sum(plan.cost.total for plan in staying)
        asked = asked.updated({"memory_budget": str(max(left, MIB))})
    return replace(subject, hardware=hardware), asked


def is_as_good(shared: Plan, alone: Plan) -> bool:
    """Company may cost a model its extra context, but not speed, precision or the usual context."""
    return (
        shared.verdict == "fits"
        and shared.gpu_layers >= alone.gpu_layers
        and (shared.options.n_cpu_moe or 0) <= (alone.options.n_cpu_moe or 0)
        and shared.options.cache_type == alone.options.cache_type
        and (shared.options.n_ctx or 0) >= min(alone.options.n_ctx or 0, DEFAULT_CONTEXT)
    )


def _with_taken(hardware: Hardware, plan: Plan) -> Hardware:
    ram, *gpus = plan.pools
    hardware = replace(hardware, ram_available_bytes=hardware.ram_available_bytes - ram.cost.total)
    if gpus and gpus[0].kind == "metal":
        return replace(hardware, metal_limit_bytes=max(1, metal_limit(hardware) - gpus[0].cost.total))
    cards = list(hardware.gpus)
    for index, (card, pool) in enumerate(zip(hardware.gpus, gpus, strict=False)):
        cards[index] = replace(card, free_bytes=max(0, card.free_bytes - pool.cost.total))
    return replace(hardware, gpus=tuple(cards))
