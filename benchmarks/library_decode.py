"""Writing a reply on the transformers and MLX loaders, beside each library's own loop.

    python benchmarks/library_decode.py MODEL... [--loaders transformers,mlx] [--dtype bfloat16]

Plimsoll runs in its real worker, without drafting. `generate` or `stream_generate` runs in another process,
with the same folder, dtype, device, threads, prompt and sampling. They take turns. Each reads the prompt
once, and is timed from the first token of a reply to the last.
"""

import argparse
import copy
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from plimsoll.app import Runtime
from plimsoll.core.events import Done, Text
from plimsoll.core.folders import Folders
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Request
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

USUAL = SamplingOptions()
CONTEXT, NEW_TOKENS = 1000, 32
# MLX's CPU build reads a prompt no faster than it writes, at a few tokens a second.
SLOW_CONTEXT, SLOW_NEW_TOKENS = 4, 5


@dataclass(frozen=True)
class Task:
    loader: str
    folder: Path
    options: LoadOptions
    on_cpu: bool
    prompt: list[int]
    new_tokens: int


def our_speed(backend: Backend, task: Task) -> float:
    """By the arrival of the text in this process, so the way out of the worker counts."""
    sampling = USUAL.updated({"max_new_tokens": task.new_tokens + 1, "ban_eos_token": True})
    first = None
    for event in backend.submit(Request(task.prompt, sampling)):
        if first is None and isinstance(event, Text):
            first = time.perf_counter()
    ended = time.perf_counter()
    assert isinstance(event, Done) and event.usage.reply_steps == task.new_tokens, event
    # The first token may have no text of its own yet, and then the worker's clock is the stricter.
    return task.new_tokens / max(ended - (first or ended), event.usage.reply_seconds)


def prepare_generate(task: Task) -> Callable[[], list[float]]:
    import torch
    import transformers

    torch.set_num_threads(task.options.threads)
    transformers.utils.logging.disable_progress_bar()
    device = "cpu" if task.on_cpu else torch.accelerator.current_accelerator()
    model = transformers.AutoModelForCausalLM.from_pretrained(task.folder, dtype=task.options.dtype).to(
        device
    )
    ids, read = torch.tensor([task.prompt], device=device), transformers.DynamicCache(config=model.config)
    with torch.no_grad():
        model(input_ids=ids[:, :-1], cache=read, logits_to_keep=1)

    def write() -> list[float]:
        times = []

        def note_time(tokens: Any, *_: Any) -> Any:
            tokens[0, -1].item()  # waits for a GPU, as whoever streams the text must
            times.append(time.perf_counter())
            return torch.zeros(1, dtype=torch.bool, device=device)

        model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            cache=copy.deepcopy(read),
            do_sample=True,
            temperature=USUAL.temperature,
            top_p=USUAL.top_p,
            top_k=USUAL.top_k,
            min_new_tokens=task.new_tokens + 1,
            max_new_tokens=task.new_tokens + 1,
            stopping_criteria=[note_time],
        )
        return times

    return write


def prepare_stream_generate(task: Task) -> Callable[[], list[float]]:
    import mlx.core as mx
    import mlx_lm
    from mlx_lm.models.cache import make_prompt_cache
    from mlx_lm.sample_utils import make_sampler

    model, tokenizer = mlx_lm.load(str(task.folder))
    model.set_dtype(getattr(mx, str(task.options.dtype)))
    tokenizer.eos_token_ids = set()
    read = make_prompt_cache(model)
    model(mx.array([task.prompt[:-1]]), cache=read)
    mx.eval([(layer.keys, layer.values) for layer in read])
    sampler = make_sampler(USUAL.temperature, top_p=USUAL.top_p, top_k=USUAL.top_k)

    def write() -> list[float]:
        # It computes a token ahead, so the times of the first and the last say little, and are left out.
        replies = mlx_lm.stream_generate(
            model,
            tokenizer,
            task.prompt[-1:],
            task.new_tokens + 3,
            sampler=sampler,
            prompt_cache=copy.deepcopy(read),
        )
        times = [time.perf_counter() for _ in replies]
        mx.synchronize()  # or what it has left running would take from Plimsoll's turn
        return times[1:-1]

    return write


def serve_peer(task: Task, pipe: Connection) -> None:
    write = (prepare_stream_generate if task.loader == "mlx" else prepare_generate)(task)
    while pipe.recv():
        times = write()
        assert len(times) == task.new_tokens + 1
        pipe.send(task.new_tokens / (times[-1] - times[0]))


def take_turns(backend: Backend, task: Task, rounds: int) -> list[tuple[float, float]]:
    """Our speed and the library's in each round, after one that reads the prompt and warms both up."""
    spawning = multiprocessing.get_context("spawn")
    pipe, far_end = spawning.Pipe()
    peer = spawning.Process(target=serve_peer, args=(task, far_end), daemon=True)
    peer.start()
    far_end.close()
    speeds = []
    try:
        for _ in range(1 + rounds):
            pipe.send(True)
            theirs = pipe.recv()
            speeds.append((our_speed(backend, task), theirs))
        pipe.send(False)
    except (EOFError, ConnectionError):
        sys.exit("The library's own loop failed; its error is above.")
    peer.join()
    return speeds[1:]


def measure(model: str, loader: str, arguments: argparse.Namespace) -> str:
    asked = {"loader": loader, "dtype": arguments.dtype, "drafting": False}
    asked["n_ctx"] = (arguments.context or CONTEXT) + (arguments.new_tokens or NEW_TOKENS) + 64
    asked |= {"threads": arguments.threads} if arguments.threads and loader != "mlx" else {}
    with tempfile.TemporaryDirectory() as data, closing(Runtime(Folders.locate(Path(data)))) as runtime:
        backend = runtime.models.load(model, LoadOptions().updated(asked))
        loaded = backend.wait_until_ready()
        slow = loader == "mlx" and loaded.device == "CPU"
        context = arguments.context or (SLOW_CONTEXT if slow else CONTEXT)
        prompt = random.Random(0).choices(range(100, 9000), k=context)
        new_tokens = arguments.new_tokens or (SLOW_NEW_TOKENS if slow else NEW_TOKENS)
        task = Task(loader, loaded.facts.path, loaded.options, loaded.device == "CPU", prompt, new_tokens)
        speeds = take_turns(backend, task, arguments.rounds)
    ratios = sorted(ours / theirs for ours, theirs in speeds)
    ours, theirs = (statistics.median(column) for column in zip(*speeds, strict=True))
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    return (
        f"| {loader} | {loaded.facts.name} | {loaded.device} | {loaded.options.dtype} | {context:,} "
        f"| {ours:.1f} | {theirs:.1f} | {statistics.median(ratios):.2f} ({spread}) |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a Hugging Face folder or hub id")
    parser.add_argument("--loaders", default="transformers,mlx")
    parser.add_argument("--dtype", help="by default, the loader's automatic one")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--context", type=int, help=f"{CONTEXT:,}; for MLX on a CPU, {SLOW_CONTEXT}")
    parser.add_argument("--new-tokens", type=int, help=f"{NEW_TOKENS}; for MLX on a CPU, {SLOW_NEW_TOKENS}")
    arguments = parser.parse_args()
    loaders = arguments.loaders.split(",")
    if not set(loaders) <= {"transformers", "mlx"}:
        parser.error("--loaders takes transformers, mlx or both, with a comma between.")
    if arguments.rounds < 1 or (arguments.context or CONTEXT) < 2 or (arguments.new_tokens or NEW_TOKENS) < 1:
        parser.error("It needs a round, a new token and two tokens of context at least.")
    print("| Loader | Model | Device | dtype | Context | Plimsoll, tokens/s | The library | Ratio (range) |")
    print("|---|---|---|---|---|---|---|---|")
    for loader in loaders:
        for model in arguments.models:
            print(measure(model, loader, arguments), flush=True)


if __name__ == "__main__":
    main()
