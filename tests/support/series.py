"""Series of memory samples, a second apart, such as computers in trouble give."""

from dataclasses import replace

from plimsoll.core.units import GIB, MIB
from plimsoll.memory.samples import GpuSample, MemorySample, ModelSample

WORKING = ModelSample(7, running=True, context_tokens=900, n_ctx=4096, resident=8 * GIB, reads=0)
LINUX = MemorySample(16 * GIB, 11 * GIB, 8 * GIB, 0, stalled=0, model=WORKING)
MAC = MemorySample(
    16 * GIB,
    13 * GIB,
    0,
    0,
    pressure="normal",
    gpus=(GpuSample("Apple M2 Pro", None, GIB, 0),),
    model=WORKING,
)
SWAPPING = {"ram_used": 15.5 * GIB, "swap_used": 3 * GIB, "swap_in": 90 * MIB, "swap_out": 110 * MIB}


def spell(seconds, base, **changes):
    """`changes` may name fields of the sample or of its model."""
    own = {name: changes.pop(name) for name in list(changes) if name in ModelSample.__dataclass_fields__}
    return [replace(base, **{"model": replace(base.model, **own)} | changes)] * seconds


def series(*spells, start=0):
    samples = (sample for each in spells for sample in each)
    return [replace(sample, time=start + second) for second, sample in enumerate(samples)]


def as_it_grows(samples):
    return [samples[:end] for end in range(1, len(samples) + 1)]
