"""What the monitor, the diagnosis and the protection cost together, as a share of one core.

python benchmarks/monitor.py [--seconds 20] [--model MODEL]
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil

from plimsoll.app import App
from plimsoll.core.folders import Folders
from plimsoll.core.units import MIB
from plimsoll.engine.job import Request
from plimsoll.memory.counters import Levels
from plimsoll.memory.linux import Linux
from plimsoll.memory.monitor import HISTORY_SECONDS, Monitor
from plimsoll.memory.samples import ModelSample
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

THREADS = ("memory monitor", "GPU monitor", "diagnosis")


class NearTheEdge(Linux):
    """Reads as usual, and reports so little memory that the monitor glances between samples."""

    def levels(self) -> Levels:
        return replace(super().levels(), ram_available=64 * MIB, swap_total=0, swap_used=0)


def cpu_seconds() -> float:
    """macOS does not tell threads' times apart by name, so there it is the whole process, and ioreg."""
    if sys.platform == "darwin":
        return sum(os.times()[:4])
    threads = (thread.ident for thread in threading.enumerate() if thread.name in THREADS)
    return sum(time.clock_gettime(time.pthread_getcpuclockid(ident)) for ident in threads if ident)


def measure(monitor: Monitor, title: str, seconds: float) -> None:
    latest = monitor.latest  # a full history, as after five minutes
    monitor.history = tuple(replace(latest, time=latest.time - age) for age in range(HISTORY_SECONDS, 0, -1))
    before = cpu_seconds()
    time.sleep(seconds)
    print(f"{title:<12}{100 * (cpu_seconds() - before) / seconds:.2f}% of a core", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--model", help="Also measure with this model loaded, and writing.")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as data,
        closing(App(Folders(data=Path(data), cache=Folders.locate().cache))) as app,
    ):
        measure(app.monitor, "no model", arguments.seconds)
        if arguments.model:
            backend = app.models.load(arguments.model, LoadOptions(threads=1))
            backend.wait_until_ready()
            measure(app.monitor, "loaded", arguments.seconds)
            backend.submit(Request([100], SamplingOptions(ban_eos_token=True)))
            time.sleep(2)
            measure(app.monitor, "writing", arguments.seconds)
    if psutil.LINUX:
        time.sleep(1)  # for the app's threads to end
        with closing(
            Monitor(app.hardware, lambda: ModelSample(os.getpid(), running=True), NearTheEdge())
        ) as near:
            measure(near, "at the edge", arguments.seconds)


if __name__ == "__main__":
    main()
