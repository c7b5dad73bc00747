"""How hard memory is pressed: the state in a word, and when it is dangerous. Pure."""

import math
from typing import Literal

from plimsoll.core.units import GIB, MIB, format_bytes
from plimsoll.memory.budget import ram_margin
from plimsoll.memory.samples import (
    MemorySample,
    Samples,
    latest_seconds,
    of_present_workers,
    persists,
    shown_for,
)

State = Literal["Fine", "Tight", "Paging", "Swapping", "Critical"]
Level = Literal["ok", "warning", "danger"]

_HEAVY_SWAP = 4 * MIB  # a second
_HEAVY_READS = 16 * MIB
_FASTEST_FILL = 4 * GIB
_FREEZE_SECONDS = 15
_MAC_CRITICAL_SECONDS = 4
_RUNAWAY_SECONDS = 30


def state_of(samples: Samples) -> State:
    if nearness_to_the_edge(samples[-1]) == 2 or persists(samples, is_critical):
        return "Critical"
    if persists(samples, is_swapping):
        return "Swapping"
    if persists(samples, is_rereading):
        return "Paging"
    return "Tight" if persists(samples, is_tight) else "Fine"


def level_of(state: State) -> Level:
    return "ok" if state == "Fine" else "warning" if state == "Tight" else "danger"


def is_tight(sample: MemorySample) -> bool:
    if sample.pressure:  # macOS keeps little memory available even when all is well
        return sample.pressure != "normal"
    in_use_after_all = sample.model.mapped if sample.model else 0
    return sample.ram_available - in_use_after_all < ram_margin(sample.ram_total)


def is_swapping(sample: MemorySample) -> bool:
    """By traffic, never by the amount in swap. Pages that come back to ample memory are a recovery."""
    return sample.swap_out >= _HEAVY_SWAP or (sample.swap_in >= _HEAVY_SWAP and is_tight(sample))


def is_rereading(sample: MemorySample) -> bool:
    """Weights that are read for the first time stay, and the model grows by them. These do not."""
    model = sample.model
    if not model or not model.running or sample.swap_in + sample.swap_out >= _HEAVY_SWAP:
        return False
    reads = model.reads
    if reads is None:  # the whole computer's reads must do, unless they look like a copy
        reads = sample.page_ins if sample.page_outs < sample.page_ins / 10 and is_tight(sample) else 0
    return reads >= _HEAVY_READS and model.growth < reads / 2


def is_critical(sample: MemorySample) -> bool:
    return sample.pressure == "critical" or nearness_to_the_edge(sample) > 0 or _is_frozen(sample)


def nearness_to_the_edge(sample: MemorySample) -> int:
    """Of an out-of-memory kill: 0 is clear of it, 1 is close, and 2 leaves no time to wait."""
    room, edge = sample.room, _edge(sample)
    return 0 if room is None else (room < 1.5 * edge) + (room < edge)


def seconds_to_the_edge(sample: MemorySample) -> float:
    """At the least."""
    return math.inf if sample.room is None else (sample.room - _edge(sample)) / _FASTEST_FILL


def nears_danger(samples: Samples) -> bool:
    """Whether the next step would be to unload."""
    return is_critical(samples[-1]) or _swap_growth(samples) > samples[-1].ram_total / 4


def danger(samples: Samples) -> str | None:
    """Why the model must go now, as the end of a sentence. None if it need not, or if that would not help."""
    samples = of_present_workers(samples)
    if not samples:
        return None
    now = samples[-1]
    assert now.model
    if now.model.resident + now.model.swapped < now.ram_total / 20:
        return None
    if nearness_to_the_edge(now) == 2:
        return f"only {format_bytes(now.room or 0)} of memory was left"
    if now.pressure == "critical" and shown_for(
        samples,
        lambda sample: sample.pressure == "critical",
        _MAC_CRITICAL_SECONDS,
        _MAC_CRITICAL_SECONDS + 1,
    ):
        return "macOS reported critical memory pressure"
    if _is_frozen(now) and shown_for(samples, _is_frozen, _FREEZE_SECONDS, _FREEZE_SECONDS + 5):
        return "the computer was doing little but wait for memory"
    if (grown := _swap_growth(samples)) > now.ram_total / 2:
        return f"swap had grown by {format_bytes(grown)} within {_RUNAWAY_SECONDS} seconds"
    return None


def _swap_growth(samples: Samples) -> int:
    """Of late, if it still goes on."""
    now, before = samples[-1], latest_seconds(samples, _RUNAWAY_SECONDS)[0]
    return now.swap_used - before.swap_used if is_swapping(now) and is_tight(now) else 0


def _is_frozen(sample: MemorySample) -> bool:
    """A model that waits for its own mapped file is slow, but leaves memory available and harms nothing."""
    if sample.pressure or sample.ram_available >= ram_margin(sample.ram_total):
        return False
    if sample.stalled is None:
        return min(sample.swap_in, sample.swap_out) >= 8 * _HEAVY_SWAP
    return sample.stalled >= 0.6


def _edge(sample: MemorySample) -> int:
    """Well inside the margin, so that a model which fits never comes near it."""
    return min(ram_margin(sample.ram_total) // 2, 400 * MIB)
