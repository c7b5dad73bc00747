"""How long Stop takes while a long prompt is being read, beside the time that reading all of it takes.

python benchmarks/stop_latency.py MODEL [LOADER]
"""

import random
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from plimsoll.app import Runtime
from plimsoll.core.events import Done
from plimsoll.core.folders import Folders
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Request
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

PROMPT_TOKENS = 2000
STOPS = 10


def seconds_to_end(backend: Backend, seed: int, stop_after: float | None) -> float:
    """Counted from Stop, if there is one. Each seed gives a prompt that no cache holds."""
    prompt = random.Random(seed).choices(range(100, 30_000), k=PROMPT_TOKENS)
    job = backend.submit(Request(prompt, SamplingOptions(max_new_tokens=1)))
    if stop_after is not None:
        threading.Event().wait(stop_after)
        job.cancel()
    started = time.perf_counter()
    *_, last = job
    assert isinstance(last, Done), last
    return time.perf_counter() - started


def main(model: str, loader: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as data, closing(Runtime(Folders.locate(Path(data)))) as runtime:
        backend = runtime.models.load(model, LoadOptions().updated({"loader": loader}))
        loaded = backend.wait_until_ready()
        whole = seconds_to_end(backend, 0, None)
        stops = sorted(
            seconds_to_end(backend, seed, whole * seed / (STOPS + 3)) for seed in range(1, STOPS + 1)
        )
    print(
        f"{loaded.loader}: reading {PROMPT_TOKENS:,} tokens takes {whole:.1f} s; "
        f"Stop takes {stops[STOPS // 2]:.2f} s, at worst {stops[-1]:.2f} s (ratio {stops[-1] / whole:.3f})"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
