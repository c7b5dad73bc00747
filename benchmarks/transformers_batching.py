"""Plimsoll's loop on the transformers loader beside `generate`, on the same weights and threads.

    python benchmarks/transformers_batching.py FOLDER [--sequences 4] [--context 1000]

With one thread it counts CPU time, which other programs disturb less than they do the clock.
"""

import argparse
import random
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "modules"))

import torch

from plimsoll.catalog.inspecting.model_folder import inspect_folder
from plimsoll.core.events import Failed, WorkerEvent
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import Model
from plimsoll.loaders.light import settle_common
from plimsoll.loaders.transformers import TransformersLoader
from plimsoll.loaders.transformers.checkpoint import read_checkpoint
from plimsoll.loaders.transformers.model import load_model
from plimsoll.memory.hardware import read_hardware
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.protocol import Generate
from plimsoll.worker.scheduler import Scheduler

NEW_TOKENS = 48
Clock = Callable[[], float]


def run(scheduler: Scheduler, prompts: Sequence[Sequence[int]], **sampling: Any) -> None:
    for number, prompt in enumerate(prompts):
        scheduler.add(Generate(number, tuple(prompt), SamplingOptions(temperature=0, **sampling), 0))
    while not scheduler.idle:
        scheduler.step()


def stop_on_failure(number: int, event: WorkerEvent) -> None:
    if isinstance(event, Failed):
        sys.exit(event.message)


def chat(model: Model, peer: Any, arguments: argparse.Namespace, clock: Clock) -> None:
    generator = random.Random(0)
    prompts = [generator.choices(range(100, 9000), k=arguments.context) for _ in range(arguments.sequences)]
    scheduler = Scheduler(model, stop_on_failure)
    scheduler.warm_up()
    marks = [clock()]
    for count in (1, NEW_TOKENS):  # the second run finds the prompts in the cache
        run(scheduler, prompts, max_new_tokens=count, ban_eos_token=True)
        marks.append(clock())
    ids, steps = torch.tensor(prompts, device=peer.device), []

    def note_time(*_: Any) -> Any:
        steps.append(clock())
        return torch.zeros(len(prompts), dtype=torch.bool, device=peer.device)

    count = NEW_TOKENS + 1
    peer.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        do_sample=False,
        min_new_tokens=count,
        max_new_tokens=count,
        stopping_criteria=[note_time],
    )
    for what, tokens, ours, theirs in (
        ("Reading", ids.numel(), marks[1] - marks[0], steps[0] - marks[2]),
        ("Writing", NEW_TOKENS * len(prompts), marks[2] - marks[1], steps[-1] - steps[0]),
    ):
        print(f"{what}: {tokens / ours:.1f} tokens/s, generate {tokens / theirs:.1f} ({theirs / ours:.2f} x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dtype")
    for name, default in {"threads": 1, "sequences": 1, "context": 1000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    facts, hardware = inspect_folder(arguments.folder).facts, read_hardware()
    asked = LoadOptions(threads=arguments.threads, dtype=arguments.dtype, n_ctx=8192)
    model = load_model(
        facts, settle_common(TransformersLoader(), facts, asked, hardware)[0], hardware, Work()
    )
    dtype, device = model.report.options.dtype, model.network.device
    peer = read_checkpoint(facts).auto_class.from_pretrained(facts.path, dtype=dtype).to(device)
    print(f"{hardware.cpu}, {model.report.device}, {dtype}, threads: {arguments.threads}")
    clock = time.process_time if arguments.threads == 1 and device.type == "cpu" else time.perf_counter
    chat(model, peer, arguments, clock)


if __name__ == "__main__":
    main()
