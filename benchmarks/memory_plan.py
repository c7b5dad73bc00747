"""The plan beside the worker's measured peak, with the context full, and the time that a plan takes.

python benchmarks/memory_plan.py LOADER:MODEL:N_CTX[:OPTION=VALUE...]...
"""

import io
import random
import re
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from PIL import Image

from plimsoll.app import Runtime
from plimsoll.core.events import Done
from plimsoll.core.folders import Folders
from plimsoll.core.picture_files import read_picture
from plimsoll.core.prompt import Prompt
from plimsoll.core.units import MIB
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Request
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

NEW_TOKENS = 8


def peak_bytes(pid: int | None) -> int:
    """The highest resident size so far, as Linux keeps it."""
    match = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert match
    return int(match[1]) * 1024


def look_at_a_photograph(backend: Backend) -> None:
    file = io.BytesIO()
    Image.effect_noise((4000, 3000), 50).save(file, "JPEG")
    picture = read_picture(file.getvalue())
    prompt = Prompt(f"{picture.mark}This is", pictures=(picture,))
    *_, last = backend.submit(Request(prompt, SamplingOptions(max_new_tokens=NEW_TOKENS)))
    assert isinstance(last, Done), last


def measure(runtime: Runtime, case: str) -> None:
    loader, model, n_ctx, *settings = case.split(":")
    options = LoadOptions().updated(
        {"loader": loader, "n_ctx": n_ctx, **dict(item.split("=") for item in settings)}
    )
    backend = runtime.models.load(model, options)
    loaded = backend.wait_until_ready()
    facts = loaded.facts
    if not loaded.blindness:
        look_at_a_photograph(backend)
    prompt = random.Random(0).choices(range(100, 30_000), k=int(n_ctx) - NEW_TOKENS)
    *_, last = backend.submit(Request(prompt, SamplingOptions(ban_eos_token=True)))
    status = backend.status()
    assert isinstance(last, Done) and status.advice, last
    planned, measured = status.advice.plan.cost.total, peak_bytes(status.pid)
    slowest = 0.0
    for position in range(256, 131072, 4096):  # a slider's travel, most of it beyond this budget
        started = time.perf_counter()
        runtime.planner.advise(facts, options.updated({"n_ctx": position, "memory_budget": str(planned)}))
        slowest = max(slowest, time.perf_counter() - started)
    print(
        f"| {loader} | {facts.name} | {n_ctx} | {' '.join(settings)} | {planned / MIB:.0f} | "
        f"{measured / MIB:.0f} | {planned / measured:.3f} | {slowest * 1000:.0f} |",
        flush=True,
    )


def main(cases: list[str]) -> None:
    print("| Loader | Model | Context | Options | Plan, MiB | Peak, MiB | Ratio | Slowest plan, ms |")
    with tempfile.TemporaryDirectory() as data, closing(Runtime(Folders.locate(Path(data)))) as runtime:
        for case in cases:
            measure(runtime, case)


if __name__ == "__main__":
    main(sys.argv[1:])
