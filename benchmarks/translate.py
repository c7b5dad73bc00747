"""Translating a file with T5 and 5 beams: `batch` beside a padded `generate` loop, in turns.

python benchmarks/translate.py TEXT_FILE
"""

import re
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
import transformers

from plimsoll.app import Runtime
from plimsoll.batches.rows import Row
from plimsoll.batches.run import Batch, BatchRun
from plimsoll.core.folders import Folders
from plimsoll.core.work import Work
from plimsoll.options.batch import BatchOptions
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

MODEL = "google-t5/t5-small"
SENTENCES, ROWS, BEAMS, NEW_TOKENS, ROUNDS = 64, 16, 5, 128, 3


def padded_loop(model: Any, tokenizer: Any, prompts: list[str]) -> list[str]:
    texts = []
    for start in range(0, len(prompts), ROWS):
        inputs = tokenizer(prompts[start : start + ROWS], padding=True, return_tensors="pt")
        output = model.generate(**inputs, num_beams=BEAMS, max_new_tokens=NEW_TOKENS)
        texts += tokenizer.batch_decode(output, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return texts


def main(source: str) -> None:
    sentences = re.split(r"(?<=[.!?])\s+", " ".join(Path(source).read_text(encoding="utf-8-sig").split()))
    prompts = [f"translate English to German: {text}" for text in sentences if 30 < len(text) < 250][
        :SENTENCES
    ]
    with tempfile.TemporaryDirectory() as data, closing(Runtime(Folders.locate(Path(data)))) as runtime:
        options = LoadOptions(loader="transformers", dtype="float32", n_seq=ROWS * BEAMS)
        backend = runtime.models.load(MODEL, options)
        loaded = backend.wait_until_ready()
        torch.set_num_threads(loaded.options.threads)
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(loaded.facts.path, dtype="float32")
        tokenizer = transformers.AutoTokenizer.from_pretrained(loaded.facts.path)
        padded_loop(model, tokenizer, prompts[:2])
        sampling = SamplingOptions(do_sample=False, num_beams=BEAMS, max_new_tokens=NEW_TOKENS)
        rows = [Row(line, prompt) for line, prompt in enumerate(prompts, 1)]
        batch = Batch(rows, Path(data) / "out.txt", sampling, BatchOptions(batch_rows=ROWS))
        ratios = []
        for _ in range(ROUNDS):
            started = time.perf_counter()
            expected = padded_loop(model, tokenizer, prompts)
            middle = time.perf_counter()
            BatchRun(batch, backend, runtime.renderer, Work(), print, runtime.extensions).run()
            theirs, ours = middle - started, time.perf_counter() - middle
            ratios.append(theirs / ours)
            same = sum(map(str.__eq__, batch.output.read_text().splitlines(), expected))
            print(f"generate {theirs:.1f} s, batch {ours:.1f} s; {same} of {len(prompts)} lines are the same")
    print(f"Speed ratio: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
