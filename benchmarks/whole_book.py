"""Time and peak memory of summarising an eighth of a book, and all of it, in a context of 2,048.

With --batching: the time for a fifth of it in a context of 8,192, four parts at once and in turn.

python benchmarks/whole_book.py MODEL TEXT_FILE [--batching] [--threads N]
"""

import argparse
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from plimsoll.app import Runtime
from plimsoll.core.folders import Folders
from plimsoll.core.units import format_bytes
from plimsoll.core.work import Work
from plimsoll.documents import room
from plimsoll.documents.document import Document
from plimsoll.documents.reading import read_file
from plimsoll.documents.task import Task
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

NEW_TOKENS = 64


def resident_bytes() -> int:
    """Of the app, the worker, the tokenizer and the template sandbox together."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def measure(model: str, options: LoadOptions, text: str) -> tuple[float, int]:
    """Seconds for each token of the text, and the peak in bytes."""
    with tempfile.TemporaryDirectory() as data, closing(Runtime(Folders.locate(Path(data)))) as runtime:
        backend = runtime.models.load(model, options)
        backend.wait_until_ready()
        samples, over = [0], threading.Event()

        def sample() -> None:
            while not over.wait(0.5):
                samples.append(resident_bytes())

        threading.Thread(target=sample, daemon=True).start()
        task = Task(
            [Document("book.txt", text)], "", SamplingOptions(temperature=0, max_new_tokens=NEW_TOKENS)
        )
        started = time.perf_counter()
        plan = runtime.analyses.plan(backend, task, Work())
        runtime.analyses.run(backend, plan, Work())
        seconds = time.perf_counter() - started
        runtime.analyses.run(backend, runtime.analyses.plan(backend, task, Work()), Work())
        again = time.perf_counter() - started - seconds
        over.set()
    print(
        f"{plan.tokens:,} tokens in {len(plan.passages)} parts: {seconds:.0f} s ({plan.seconds or 0:.0f} s "
        f"foreseen, {again:.1f} s again), peak {format_bytes(max(samples))}",
        flush=True,
    )
    return seconds / plan.tokens, max(samples)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--batching", action="store_true")
    arguments = parser.parse_args()
    options = LoadOptions(n_ctx=2048).updated({"threads": arguments.threads} if arguments.threads else {})
    book = read_file(arguments.text).text
    if arguments.batching:
        room.batching_pays = lambda model: True  # also on a CPU, where this shows that it does not
        together, in_turn = (
            measure(arguments.model, options.updated({"n_ctx": 8192, "n_seq": n_seq}), book[: len(book) // 5])
            for n_seq in (8, 2)
        )
        print(f"Speed of four parts at once / in turn: {in_turn[0] / together[0]:.2f}")
        return
    eighth = measure(arguments.model, options, book[: len(book) // 8])
    whole = measure(arguments.model, options, book)
    print(
        f"Whole / eighth: time for a token {whole[0] / eighth[0]:.2f}, peak memory {whole[1] / eighth[1]:.2f}"
    )


if __name__ == "__main__":
    main()
