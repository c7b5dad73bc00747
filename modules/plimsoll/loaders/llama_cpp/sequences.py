"""A llama.cpp context as a Model."""

import ctypes
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import llama_cpp
import numpy as np

from plimsoll.loaders.heavy import ArrayLogits, LoadReport, Logits, State, Step
from plimsoll.loaders.llama_cpp.library import Library
from plimsoll.loaders.llama_cpp.threads import Threads
from plimsoll.loaders.llama_cpp.tokenizer import GgufTokenizer
from plimsoll.loaders.sight import Eye, Positions

_REFUSED = (1, -1)  # llama_decode found no room for the batch, or found it invalid
_ABORTED = 2
# On the CPU, flash attention takes shorter chunks a row at a time, which halves the speed at 1,000 tokens.
_ATTENTION_TILE = 64
# Of a model's width. At this many tokens a row's attention costs as much as its weights, on SmolLM2.
_DOUBLING_SHARE = 0.8
_NARROW_ROWS = 2
_ASKING_SECONDS = 0.02
_RECURRENT_PART = llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY


class LlamaSequences:
    def __init__(self, library: Library, context: Any, tokenizer: GgufTokenizer, report: LoadReport) -> None:
        self.tokenizer = tokenizer
        self.vocabulary_size = tokenizer.size
        model = llama_cpp.llama_get_model(context)
        # A sliding window's cache is kept at full size (swa_full), so it needs no checkpoints.
        self.always_rewinds = not (
            llama_cpp.llama_model_is_recurrent(model) or llama_cpp.llama_model_is_hybrid(model)
        )
        options = report.options
        doubling = (
            None if options.n_gpu_layers else int(_DOUBLING_SHARE * llama_cpp.llama_model_n_embd(model))
        )
        self.report = replace(report, checks_drafts=self.always_rewinds, rows_double_at=doubling)
        tiles = (
            not options.n_gpu_layers and options.flash_attention is not False and options.cache_type == "f16"
        )
        # Only the CPU can abort a step, and a recurrent state would be left half written.
        self.tile = _ATTENTION_TILE if tiles and self.always_rewinds else 0
        self._threads = None if options.n_gpu_layers else Threads(options.threads or 1)
        self._window = llama_cpp.llama_model_n_swa(model)
        self._library = library
        self._context = context
        self._memory = llama_cpp.llama_get_memory(context)
        self._batch = llama_cpp.llama_batch_init(report.options.n_batch, 0, 1)
        self._lengths = [0] * report.options.n_seq
        self._positions = Positions()
        self.eye: Eye | None = None

    def forward(self, steps: Sequence[Step]) -> list[Logits]:
        output_rows = self._fill_batch(steps)
        self._use_threads()
        started, cpu_started = time.perf_counter(), time.process_time()
        self._require_success(self._decode())
        if self._threads and self._batch.n_tokens == 1:
            self._threads.record(time.perf_counter() - started, time.process_time() - cpu_started)
        return [self._logits(row) for row in output_rows]

    def read_unless(self, step: Step, is_wanted_elsewhere: Callable[[], bool]) -> bool:
        asked_at = time.monotonic()

        def gives_way(_: object) -> bool:  # after each operation of the graph
            nonlocal asked_at
            if time.monotonic() - asked_at > _ASKING_SECONDS:
                asked_at = time.monotonic()
                self._library.muted |= is_wanted_elsewhere()  # it would log the abort as an error
            return self._library.muted

        callback = llama_cpp.ggml_abort_callback(gives_way)
        self._fill_batch([step])
        self._use_threads()
        llama_cpp.llama_set_abort_callback(self._context, callback, ctypes.c_void_p())
        try:
            status = self._decode()
        finally:
            llama_cpp.llama_set_abort_callback(
                self._context, llama_cpp.ggml_abort_callback(), ctypes.c_void_p()
            )
            self._library.muted = False
        if status == _ABORTED:
            self._lengths[step.seq] -= len(step.tokens)
            return False
        self._require_success(status)
        return True

    def append_block(self, seq: int, cells: int, positions: int, decode: Callable[[int], int]) -> None:
        start = self._lengths[seq]
        llama_cpp.llama_set_n_threads(self._context, self.report.options.threads, self.report.options.threads)
        status = decode(self._positions.of(seq, start))
        llama_cpp.llama_synchronize(self._context)
        self._require_success(status)
        self._lengths[seq] += cells
        self._positions.add_block(seq, start, cells, positions)

    def _fill_batch(self, steps: Sequence[Step]) -> list[int]:
        """Returns the rows that give logits."""
        assert sum(len(step.tokens) for step in steps) <= self.report.options.n_batch
        batch, row = self._batch, 0
        output_rows: list[int] = []
        for step in steps:
            for position, token in enumerate(
                step.tokens, self._positions.of(step.seq, self._lengths[step.seq])
            ):
                batch.token[row], batch.pos[row], batch.logits[row] = token, position, False
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, step.seq
                row += 1
            self._lengths[step.seq] += len(step.tokens)
            output_rows += range(row - step.outputs, row)
        for output_row in output_rows:
            batch.logits[output_row] = True
        batch.n_tokens = row
        return output_rows

    def _use_threads(self) -> None:
        """For the batch. A wide one has work enough between its waits to want them all."""
        if self._threads:
            is_narrow = self._batch.n_tokens <= _NARROW_ROWS
            count = self._threads.count if is_narrow else self.report.options.threads
            llama_cpp.llama_set_n_threads(self._context, count, count)

    def _decode(self) -> int:
        self._library.listen()
        status = llama_cpp.llama_decode(self._context, self._batch)
        llama_cpp.llama_synchronize(self._context)  # Metal tells of a failure only here, and only in the log
        return int(status)

    def _require_success(self, status: int) -> None:
        if status or self._library.errors:
            failure = self._library.failure(
                f"could not run the model (status {status})",
                "If memory is short, load it with a shorter context, a smaller batch or fewer GPU layers.",
            )
            # Other than after a refused batch, the back end stays broken, so the worker must start afresh.
            raise failure if status in _REFUSED else SystemExit(str(failure))

    def rewind(self, seq: int, keep: int) -> bool:
        # In a full cache, tokens that left a sliding window are overwritten, and seq_rm does not tell.
        position = self._positions.of(seq, keep)
        oldest = llama_cpp.llama_memory_seq_pos_min(self._memory, seq)
        if self.always_rewinds and self._window and oldest > max(0, position - self._window):
            return False
        if not llama_cpp.llama_memory_seq_rm(self._memory, seq, position, -1):
            return False
        self._lengths[seq] = keep
        self._positions.cut(seq, keep)
        return True

    def snapshot(self, seq: int) -> object:
        size = llama_cpp.llama_state_seq_get_size_ext(self._context, seq, _RECURRENT_PART)
        state = (ctypes.c_uint8 * size)()
        llama_cpp.llama_state_seq_get_data_ext(self._context, state, size, seq, _RECURRENT_PART)
        return state

    def restore(self, seq: int, keep: int, snapshot: Any) -> None:
        read = llama_cpp.llama_state_seq_set_data_ext(
            self._context, snapshot, len(snapshot), seq, _RECURRENT_PART
        )
        if not (read and self.rewind(seq, keep)):
            raise self._library.failure("could not restore a saved state", "Send the message again.")

    def export(self, seq: int) -> State | None:
        if not self._positions.are_plain(seq):
            return None
        state = np.empty(llama_cpp.llama_state_seq_get_size(self._context, seq), np.uint8)
        written = llama_cpp.llama_state_seq_get_data(self._context, _pointer(state), len(state), seq)
        return state[:written] if written else None

    def adopt(self, seq: int, length: int, state: State) -> None:
        self._library.listen()
        read = llama_cpp.llama_state_seq_set_data(self._context, _pointer(state), len(state), seq)
        if not read or llama_cpp.llama_memory_seq_pos_max(self._memory, seq) != length - 1:
            raise self._library.failure("could not use a saved state", "The prompt is read afresh.")
        self._lengths[seq] = length

    def fork(self, source: int, target: int) -> None:
        llama_cpp.llama_memory_seq_cp(self._memory, source, target, -1, -1)
        self._lengths[target] = self._lengths[source]
        self._positions.fork(source, target)

    def drop(self, seq: int) -> None:
        llama_cpp.llama_memory_seq_rm(self._memory, seq, -1, -1)
        self._lengths[seq] = 0
        self._positions.cut(seq, 0)

    def _logits(self, row: int) -> Logits:
        pointer = llama_cpp.llama_get_logits_ith(self._context, row)
        return ArrayLogits(np.ctypeslib.as_array(pointer, (self.vocabulary_size,)))


def _pointer(state: State) -> Any:
    return state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
