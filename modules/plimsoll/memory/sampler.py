"""Makes samples of a system's counters."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from plimsoll.memory.counters import ProcessCounters, System, Traffic
from plimsoll.memory.samples import GpuSample, MemorySample, ModelSample

_log = logging.getLogger(__name__)
# After the computer or this process has been suspended, one sample must not count as a long spell.
_LONGEST_SAMPLE_SECONDS = 2.0


class Sampler:
    def __init__(self, system: System, clock: Callable[[], float] = time.monotonic) -> None:
        self._system = system
        self._clock = clock
        self._time = clock()
        self._traffic: Traffic | None = None
        self._process: tuple[int, ProcessCounters] | None = None

    def sample(self, model: ModelSample | None, gpus: tuple[GpuSample, ...] = ()) -> MemorySample:
        """`model` has what the engine knows of it. Its memory and reads are filled in here."""
        levels, now = self._system.levels(), self._clock()
        seconds, self._time = max(now - self._time, 1e-3), now
        sample = MemorySample(
            levels.ram_total,
            levels.ram_total - levels.ram_available,
            levels.swap_total,
            levels.swap_used,
            now,
            min(seconds, _LONGEST_SAMPLE_SECONDS),
            pressure=self._system.pressure(),
            gpus=gpus,
            model=self._with_memory(model, seconds) if model else None,
        )
        return self._with_traffic(sample, seconds)

    def glance(self, sample: MemorySample) -> MemorySample:
        """That sample with the levels as they are now, which is much quicker than a new one."""
        levels = self._system.levels()
        return replace(sample, ram_used=sample.ram_total - levels.ram_available, swap_used=levels.swap_used)

    def _with_traffic(self, sample: MemorySample, seconds: float) -> MemorySample:
        before, self._traffic = self._traffic, None
        try:
            now = self._traffic = self._system.traffic()
        except OSError:
            _log.debug("Swap and disk traffic could not be read.", exc_info=True)
            return sample
        before = before or now
        has_swapped = sample.swap_used > 0  # otherwise the traffic is of programs outside our container
        stalled = _rate(before.stalled_seconds or 0, now.stalled_seconds or 0, seconds)
        return replace(
            sample,
            swap_in=has_swapped * _rate(before.swapped_in, now.swapped_in, seconds),
            swap_out=has_swapped * _rate(before.swapped_out, now.swapped_out, seconds),
            page_ins=_rate(before.paged_in, now.paged_in, seconds),
            page_outs=_rate(before.paged_out, now.paged_out, seconds),
            stalled=None if now.stalled_seconds is None else min(1.0, stalled),
        )

    def _with_memory(self, model: ModelSample, seconds: float) -> ModelSample | None:
        if not (now := self._system.process(model.pid)):
            return None
        before = self._process[1] if self._process and self._process[0] == model.pid else now
        self._process = (model.pid, now)
        workers = [now, *filter(None, map(self._system.process, model.other_pids))]
        return replace(
            model,
            resident=sum(worker.resident for worker in workers),
            mapped=sum(worker.mapped for worker in workers),
            swapped=sum(worker.swapped for worker in workers),
            growth=(now.resident - before.resident) / seconds,
            reads=None if now.read is None or before.read is None else _rate(before.read, now.read, seconds),
        )


def _rate(before: float, now: float, seconds: float) -> float:
    return max(0.0, now - before) / seconds
