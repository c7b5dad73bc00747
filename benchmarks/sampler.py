"""What choosing a token costs at a large vocabulary, beside transformers' processors on the same logits.

Run it with `python benchmarks/sampler.py`. It exits with 1 if a usual preset misses the target.
With --heads it counts instead what would be copied from a GPU, by taking a GPU's path on the CPU.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import torch
import transformers

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "modules"))

from plimsoll.loaders.device_logits import DeviceLogits
from plimsoll.loaders.heavy import ArrayLogits, Model, Scores
from plimsoll.loaders.transformers.sequences import TorchRows
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.sampling.sampler import Sampler

TARGET_MS = 0.5
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENING = "The harbour master had never seen a ship sit so low in the water, and"
USUAL: dict[str, dict[str, Any]] = {
    "temperature 0.7, top-p 0.95 (the default)": {},
    "temperature 1, top-p 0.95": {"temperature": 1},
    "temperature, top-k, top-p, penalty": {"top_k": 40, "top_p": 0.9, "repetition_penalty": 1.1},
    "temperature, min-p, penalty": {"top_p": 1, "min_p": 0.05, "repetition_penalty": 1.1},
    "temperature, top-p, penalty": {"repetition_penalty": 1.1},
    "temperature alone": {"top_p": 1},
}
WHOLE_HISTORY = {"repetition_penalty": 1.1, "repetition_penalty_range": 0}
REPEATS = {"dry_multiplier": 0.8, "no_repeat_ngram_size": 4}
ON_HEADS = {name: changes for name, changes in USUAL.items() if changes != {"top_p": 1}} | {
    "temperature 0.2, top-p 0.9": {"temperature": 0.2, "top_p": 0.9},
    "temperature 1.5, top-p 0.95": {"temperature": 1.5},
}
QUESTIONS = (
    "Write a story about a harbour master.",
    "Explain how a refrigerator works.",
    "Write a Python function that merges two sorted lists, and explain it.",
    "Give me advice for a first job interview.",
)


def real_logits(size: int, count: int) -> list[Scores]:
    """A small model's along a story. The vocabulary is filled up with copies of its unlikely words."""
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    prompt = transformers.AutoTokenizer.from_pretrained(MODEL)(OPENING, return_tensors="pt")
    output = model.generate(
        **prompt,
        do_sample=True,
        min_new_tokens=count,
        max_new_tokens=count,
        output_logits=True,
        return_dict_in_generate=True,
    )
    random = np.random.default_rng(0)
    rows = [row[0].numpy() for row in output.logits]
    padded = [np.concatenate((row, random.choice(np.sort(row)[:-1000], size)))[:size] for row in rows]
    return [random.permutation(row) for row in padded]


def ours(options: SamplingOptions, history: Sequence[int], size: int) -> Callable[[Scores], None]:
    tokenizer = SimpleNamespace(end_ids={0}, suppressed_ids=set(), piece=lambda token: b" word")
    model = cast(Model, SimpleNamespace(tokenizer=tokenizer, vocabulary_size=size))
    sampler = Sampler.start(options, 0, history, model)

    def step(row: Scores) -> None:
        nonlocal sampler
        sampler = sampler.after(sampler.choose(ArrayLogits(row)))

    return step


def theirs(options: SamplingOptions, history: Sequence[int]) -> Callable[[Scores], None]:
    wanted = [
        (transformers.RepetitionPenaltyLogitsProcessor, options.repetition_penalty, 1),
        (transformers.TemperatureLogitsWarper, options.temperature, 1),
        (transformers.TopKLogitsWarper, options.top_k, 0),
        (transformers.TopPLogitsWarper, options.top_p, 1),
        (transformers.MinPLogitsWarper, options.min_p, 0),
    ]
    processors = transformers.LogitsProcessorList(kind(value) for kind, value, off in wanted if value != off)
    ids = torch.tensor([history])

    def step(row: Scores) -> None:
        torch.multinomial(processors(ids, torch.tensor(row)[None]).softmax(-1), 1)

    return step


class CountedRows(TorchRows):
    copied = 0  # bytes
    missed = False

    def fetch(self, rows: slice) -> Scores:
        scores = super().fetch(rows)
        self.copied += 2 * scores.size  # a GPU's logits have 16 bits
        self.missed = True
        return scores

    def fetch_heads(self, temperatures: Sequence[float]) -> Scores:
        heads = super().fetch_heads(temperatures)
        self.copied += heads.nbytes
        return heads


def count_copies(length: int) -> None:
    """Each preset writes its own replies. Each token is also drawn from the whole row, to compare."""
    network = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS] * len(ON_HEADS)
    batch = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    size, ends = network.config.vocab_size, {tokenizer.eos_token_id}
    known = SimpleNamespace(end_ids=ends, suppressed_ids=set())
    model = cast(Model, SimpleNamespace(tokenizer=known, vocabulary_size=size))
    names = [name for name in ON_HEADS for _ in QUESTIONS]
    samplers = [
        Sampler.start(SamplingOptions().updated(ON_HEADS[name]), seed, ids[mask > 0].tolist(), model)
        for seed, (name, ids, mask) in enumerate(
            zip(names, batch.input_ids, batch.attention_mask, strict=True)
        )
    ]
    steps: dict[str, list[tuple[bool, int, bool]]] = {name: [] for name in ON_HEADS}
    ended: set[int] = set()

    def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        forced = torch.full_like(logits, -torch.inf)
        for lane, row in enumerate(logits.bfloat16()):
            if lane not in ended:
                sampler, rows = samplers[lane], CountedRows(row[None], gives_heads=True)
                token = sampler.choose(DeviceLogits(rows, 0))
                same = token == sampler.choose(ArrayLogits(row.float().numpy()))
                steps[names[lane]].append((not rows.missed, rows.copied, same))
                samplers[lane], forced[lane, token] = sampler.after(token), 0
                if token in ends:
                    ended.add(lane)
        return forced

    network.generate(**batch, do_sample=False, max_new_tokens=length, logits_processor=[choose])
    print(f"A whole row in 16 bits has {2 * size / 1024:.0f} KiB.\n")
    print("| Preset | Tokens | Served by the head | KiB a token | Same token |\n|---|---|---|---|---|")
    for name, its in steps.items():
        served, copied, same = np.mean(its, axis=0)
        print(f"| {name} | {len(its)} | {served:.1%} | {copied / 1024:.1f} | {same:.1%} |")


def milliseconds(step: Callable[[Scores], None], rows: Sequence[Scores], passes: int) -> float:
    """CPU time a token: the mean over a pass, since flat rows cost more, and the median of the passes."""
    times = []
    for _ in range(passes):
        started = time.thread_time()
        for row in rows:
            step(row)
        times.append((time.thread_time() - started) / len(rows) * 1000)
    return statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocabulary", type=int, default=150_000)
    parser.add_argument("--heads", action="store_true")
    arguments = parser.parse_args()
    size = arguments.vocabulary
    torch.set_num_threads(1)
    if arguments.heads:
        count_copies(length=128)
        return 0
    timed = partial(milliseconds, rows=real_logits(size, count=48))
    # Words follow Zipf's law.
    history = (np.random.default_rng(0).zipf(1.1, 100_000) % size).tolist()

    print("| Preset | ms a token | transformers | Ratio |\n|---|---|---|---|")
    slowest = 0.0
    for name, changes in USUAL.items():
        options = SamplingOptions().updated(changes)
        cost = timed(ours(options, history[:1024], size), passes=9)
        peer = timed(theirs(options, history[:1024]), passes=3)
        slowest = max(slowest, cost)
        print(f"| {name} | {cost:.2f} | {peer:.1f} | {peer / cost:.0f} x |")

    print("\n| The default, and | ms after 1,000 tokens | after 100,000 |\n|---|---|---|")
    for name, changes in {
        "a penalty": {"repetition_penalty": 1.1},
        "a penalty over everything": WHOLE_HISTORY,
        "DRY and an n-gram ban": REPEATS,
    }.items():
        options = SamplingOptions().updated(changes)
        short, long = (timed(ours(options, history[:length], size), passes=9) for length in (1000, 100_000))
        print(f"| {name} | {short:.2f} | {long:.2f} |")
    return int(slowest >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
