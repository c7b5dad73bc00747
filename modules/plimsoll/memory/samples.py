"""What the monitor records, and how a series of it is read. Sizes are bytes, rates are bytes a second."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

MacPressure = Literal["normal", "warning", "critical"]


@dataclass(frozen=True)
class GpuSample:
    name: str
    total: int | None  # None where it shares the computer's memory
    used: int | None
    busy: float | None  # 0 to 1


@dataclass(frozen=True)
class ModelSample:
    """Of the worker that is watched. `resident`, `mapped` and `swapped` are sums over all workers."""

    pid: int
    loading: bool = False
    running: bool = False  # it is working on a request
    tokens_per_second: float | None = None  # of the replies being written, or else of the last
    context_tokens: int = 0
    n_ctx: int = 0
    resident: int = 0  # the model's share of RAM
    mapped: int = 0  # the part of `resident` that is files, which `ram_used` leaves out
    swapped: int = 0
    growth: float = 0.0  # of `resident`
    reads: float | None = None  # from disk, where the system tells
    other_pids: frozenset[int] = frozenset()

    @property
    def pids(self) -> frozenset[int]:
        return self.other_pids | {self.pid}


@dataclass(frozen=True)
class MemorySample:
    ram_total: int
    ram_used: int  # all that is not available; file cache counts as available
    swap_total: int  # on macOS, only what has been set aside so far
    swap_used: int
    time: float = 0.0  # by time.monotonic
    seconds: float = 1.0  # since the sample before, over which the rates are taken
    swap_in: float = 0.0
    swap_out: float = 0.0
    page_ins: float = 0.0  # read from disk by all programs, swap aside
    page_outs: float = 0.0  # written likewise
    pressure: MacPressure | None = None  # macOS only
    stalled: float | None = None  # Linux only: the share of time in which all work waited for memory
    gpus: tuple[GpuSample, ...] = ()
    model: ModelSample | None = None

    @property
    def ram_available(self) -> int:
        return self.ram_total - self.ram_used

    @property
    def room(self) -> int | None:
        """What is left before Linux kills a process. macOS has no such edge: its swap grows on demand."""
        return None if self.pressure else self.ram_available + max(0, self.swap_total - self.swap_used)


Samples = Sequence[MemorySample]  # oldest first
Sign = Callable[[MemorySample], bool]

_RISE_SECONDS = 3
_CALM_SECONDS = 10
_JITTER_SECONDS = 0.1


def latest_seconds(samples: Samples, seconds: float) -> Samples:
    """The newest samples that together span `seconds`, or all if they span less."""
    start, spanned = len(samples), 0.0
    while start and spanned < seconds - _JITTER_SECONDS:
        start -= 1
        spanned += samples[start].seconds
    return samples[start:]


def shown_for(samples: Samples, sign: Sign, seconds: float, within: float) -> bool:
    """Whether the sign showed for `seconds` of the last `within`."""
    shown = sum(sample.seconds for sample in latest_seconds(samples, within) if sign(sample))
    return shown >= seconds - _JITTER_SECONDS


def persists(samples: Samples, sign: Sign) -> bool:
    """True once the sign has shown for some seconds, and until it has stayed away for more: no flicker."""
    calm = 0.0
    for end in range(len(samples), 0, -1):
        if not sign(samples[end - 1]):
            calm += samples[end - 1].seconds
            if calm >= _CALM_SECONDS:
                return False
        elif shown_for(samples[:end], sign, _RISE_SECONDS, within=2 * _RISE_SECONDS):
            return True
        else:
            calm = 0.0
    return False


def of_present_workers(samples: Samples) -> Samples:
    """Those with just the same workers, whichever was watched."""
    present = samples[-1].model if samples else None
    return [sample for sample in samples if present and sample.model and sample.model.pids == present.pids]


def of_present_worker(samples: Samples) -> Samples:
    """What an earlier worker went through says nothing of this one."""
    present = samples[-1].model if samples else None
    return [sample for sample in samples if present and sample.model and sample.model.pid == present.pid]
