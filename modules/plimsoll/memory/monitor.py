"""Samples memory on a thread of its own, whether or not a page is open."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from plimsoll.core.hardware import Hardware
from plimsoll.core.units import MIB
from plimsoll.memory.counters import System
from plimsoll.memory.gpu_activity import GpuActivity
from plimsoll.memory.linux import Linux
from plimsoll.memory.macos import MacOS
from plimsoll.memory.pressure import nearness_to_the_edge, seconds_to_the_edge
from plimsoll.memory.sampler import Sampler
from plimsoll.memory.samples import MemorySample, ModelSample, Samples

_log = logging.getLogger(__name__)
HISTORY_SECONDS = 300
# The shortest waits between glances at the memory that is left, while it is filling and otherwise.
_FILLING_PAUSE = 0.025
_STEADY_PAUSE = 0.15
_FILLING_BYTES = 4 * MIB  # from one glance to the next


class Monitor:
    """`model` tells what the engine knows of the worker, if there is one. It must not wait."""

    def __init__(
        self,
        hardware: Hardware,
        model: Callable[[], ModelSample | None] = lambda: None,
        system: System | None = None,
        interval: float = 1.0,
    ) -> None:
        self._model = model
        self._interval = interval
        self._sampler = Sampler(system or (MacOS() if hardware.system == "Darwin" else Linux()))
        self._gpus = GpuActivity(hardware, self._at_work)
        self._listeners: tuple[Callable[[Samples], None], ...] = ()
        self._has_warned = False
        self._closing = threading.Event()
        # The last five minutes, oldest first. It is replaced, never changed, so any thread may read it.
        self.history: Samples = (MemorySample(hardware.ram_total_bytes, 0, 0, 0, -HISTORY_SECONDS),)
        self._carefully(self._sample)
        threading.Thread(target=self._follow, name="memory monitor", daemon=True).start()

    @property
    def latest(self) -> MemorySample:
        return self.history[-1]

    def listen(self, listener: Callable[[Samples], None]) -> None:
        """It gets the history after each sample, on the monitor's thread, so it must be quick."""
        self._listeners += (listener,)

    def close(self) -> None:
        self._closing.set()
        self._gpus.close()

    def _follow(self) -> None:
        while True:
            if not self._carefully(self._wait):
                self._closing.wait(self._interval)
            if self._closing.is_set():
                return
            if self._carefully(self._sample):
                self._tell_listeners()

    def _wait(self) -> None:
        """Until a sample is due. A worker can fill what is left in less time, so it glances in between."""
        due, seen = time.monotonic() + self._interval, self.latest
        before = self.history[-2:][0]
        while True:
            left, model = due - time.monotonic(), self._model()
            filling = model and (model.loading or (before.room or 0) - (seen.room or 0) >= _FILLING_BYTES)
            pause = max(_FILLING_PAUSE if filling else _STEADY_PAUSE, seconds_to_the_edge(seen))
            if self._closing.wait(min(pause, left)) or pause >= left:
                return
            before, seen = seen, self._sampler.glance(seen)
            if nearness_to_the_edge(seen) > nearness_to_the_edge(self.latest):
                return

    def _sample(self) -> None:
        sample = self._sampler.sample(self._model(), self._gpus.latest)
        oldest = sample.time - HISTORY_SECONDS
        self.history = (*(kept for kept in self.history if kept.time > oldest), sample)

    def _tell_listeners(self) -> None:
        for listener in self._listeners:
            self._carefully(partial(listener, self.history))

    def _at_work(self) -> bool:
        model = self._model()
        return bool(model and (model.loading or model.running))

    def _carefully(self, step: Callable[[], None]) -> bool:
        """Protection depends on this thread, so nothing may end it."""
        try:
            step()
        except Exception as error:
            level, self._has_warned = logging.DEBUG if self._has_warned else logging.WARNING, True
            _log.log(level, "The memory monitor missed a sample: %s", error, exc_info=level == logging.DEBUG)
            return False
        return True
