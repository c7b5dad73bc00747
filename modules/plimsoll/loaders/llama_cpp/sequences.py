"""A llama.cpp context as a Model."""

from collections.abc import Sequence
from typing import Any

import llama_cpp
import numpy as np

from plimsoll.loaders.heavy import ArrayLogits, LoadReport, Logits, Step
from plimsoll.loaders.llama_cpp.library import Library
from plimsoll.loaders.llama_cpp.tokenizer import GgufTokenizer


class LlamaSequences:
    def __init__(self, library: Library, context: Any, tokenizer: GgufTokenizer, report: LoadReport) -> None:
        self.report = report
        self.tokenizer = tokenizer
        self.vocabulary_size = tokenizer.size
        self._library = library
        self._context = context
        self._memory = llama_cpp.llama_get_memory(context)
        self._batch = llama_cpp.llama_batch_init(report.options.n_batch, 0, 1)
        self._lengths = [0] * report.options.n_seq

    def forward(self, steps: Sequence[Step]) -> list[Logits]:
        assert sum(len(step.tokens) for step in steps) <= self.report.options.n_batch
        batch, row, output_rows = self._batch, 0, []
        for step in steps:
            for position, token in enumerate(step.tokens, self._lengths[step.seq]):
                batch.token[row], batch.pos[row], batch.logits[row] = token, position, False
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, step.seq
                row += 1
            self._lengths[step.seq] += len(step.tokens)
            if step.wants_logits:
                batch.logits[row - 1] = True
                output_rows.append(row - 1)
        batch.n_tokens = row
        if status := llama_cpp.llama_decode(self._context, batch):
            raise self._library.failure(
                f"could not run the model (status {status})",
                "If memory is short, load it with a shorter context, a smaller batch or fewer GPU layers.",
            )
        llama_cpp.llama_synchronize(self._context)  # or a GPU's work would escape the timing of chunks
        return [self._logits(row) for row in output_rows]

    def rewind(self, seq: int, keep: int) -> int:
        if keep < self._lengths[seq]:
            if llama_cpp.llama_memory_seq_rm(self._memory, seq, keep, -1):
                self._lengths[seq] = keep
            else:  # a recurrent state has no past
                self.drop(seq)
        return self._lengths[seq]

    def fork(self, source: int, target: int) -> None:
        llama_cpp.llama_memory_seq_cp(self._memory, source, target, -1, -1)
        self._lengths[target] = self._lengths[source]

    def drop(self, seq: int) -> None:
        llama_cpp.llama_memory_seq_rm(self._memory, seq, -1, -1)
        self._lengths[seq] = 0

    def _logits(self, row: int) -> Logits:
        pointer = llama_cpp.llama_get_logits_ith(self._context, row)
        return ArrayLogits(np.ctypeslib.as_array(pointer, (self.vocabulary_size,)))
