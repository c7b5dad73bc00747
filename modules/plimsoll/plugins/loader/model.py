"""An extension's function from tokens to logits, as a model that the scheduler can run."""

import contextlib
import copy
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import ArrayLogits, LoadReport, Logits, Scores, State, Step
from plimsoll.options.load import LoadOptions
from plimsoll.plugins.loader import Fault, Recipe
from plimsoll.plugins.loader.tokenizer import ExtensionTokenizer, open_tokenizer

_Predict = Callable[[tuple[int, ...], int, dict[str, Any]], Any]


def load_model(facts: ModelFacts, options: LoadOptions, hardware: Hardware, work: Work) -> "ExtensionModel":
    recipe, tokenizer = Recipe.from_environment(), open_tokenizer(facts.path)
    work.report("Loading the weights")
    told = {"n_ctx": options.n_ctx, "n_batch": options.n_batch, "threads": options.threads}
    with recipe.guard():
        predict = recipe.model.load()(json.loads(recipe.settings), facts.path, told)
    report = LoadReport(options, "CPU", max_positions=facts.trained_context)
    return ExtensionModel(predict, recipe, tokenizer, report)


@dataclass
class _Sequence:
    tokens: tuple[int, ...] = ()
    cache: dict[str, Any] = field(default_factory=dict)
    held: int = 0  # tokens in the cache, with any that a rewind has outdated
    valid: int = 0  # of those, how many are the first of `tokens`

    def empty_cache(self) -> None:
        self.cache, self.held, self.valid = {}, 0, 0


class ExtensionModel:
    always_rewinds = True  # a model whose state cannot go back is given all the tokens, and reads them again

    def __init__(
        self, predict: _Predict, recipe: Recipe, tokenizer: ExtensionTokenizer, report: LoadReport
    ) -> None:
        self.report = report
        self.tokenizer = tokenizer
        self.vocabulary_size = tokenizer.size
        self._predict = predict
        self._recipe = recipe
        self._sequences = [_Sequence() for _ in range(report.options.n_seq)]

    def forward(self, steps: Sequence[Step]) -> list[Logits]:
        for step in steps:
            self._sequences[step.seq].tokens += tuple(step.tokens)
        self._keep_within_the_plan({step.seq for step in steps})
        try:
            with self._recipe.guard():
                rows = [self._read(self._sequences[step.seq]) for step in steps]
        except Fault as fault:
            print(fault, file=sys.stderr, flush=True)  # by its last words the app knows whom to switch off
            os._exit(1)
        return [ArrayLogits(row) for step, row in zip(steps, rows, strict=True) if step.wants_logits]

    def rewind(self, seq: int, keep: int) -> bool:
        sequence = self._sequences[seq]
        sequence.tokens, sequence.valid = sequence.tokens[:keep], min(keep, sequence.valid)
        return True

    def snapshot(self, seq: int) -> object:
        return None

    def restore(self, seq: int, keep: int, snapshot: object) -> None:
        self.rewind(seq, keep)

    def export(self, seq: int) -> State | None:
        return None

    def adopt(self, seq: int, length: int, state: State) -> None:
        raise ValueError("An extension's cache is never exported.")

    def fork(self, source: int, target: int) -> None:
        self._sequences[target] = _Sequence((original := self._sequences[source]).tokens)
        with contextlib.suppress(BaseException):  # one that cannot be copied is filled again from the tokens
            cache = copy.deepcopy(original.cache)
            self._sequences[target] = _Sequence(original.tokens, cache, original.held, original.valid)

    def drop(self, seq: int) -> None:
        self._sequences[seq] = _Sequence()

    def _keep_within_the_plan(self, running: set[int]) -> None:
        """A rewind frees nothing until that sequence runs again, so for room its whole cache must go."""
        sizes = [
            len(each.tokens) if seq in running else each.held for seq, each in enumerate(self._sequences)
        ]
        excess = sum(sizes) - (self.report.options.n_ctx or 0)
        for seq, sequence in enumerate(self._sequences):
            if excess > 0 and seq not in running and sequence.held > sequence.valid:
                excess -= sequence.held
                sequence.empty_cache()

    def _read(self, sequence: _Sequence) -> Scores:
        while True:
            end = min(len(sequence.tokens), sequence.valid + self.report.options.n_batch)
            result = self._predict(sequence.tokens[:end], sequence.valid, sequence.cache)
            sequence.held = sequence.valid = end
            if end == len(sequence.tokens):
                break
        row = np.array(result, dtype=np.float32)  # a copy, since it may use its buffer again
        if row.ndim != 1 or len(row) < self.vocabulary_size:
            raise ValueError(f"it gave logits of the shape {row.shape} for {self.vocabulary_size:,} tokens")
        return row[: self.vocabulary_size]  # a model's output is often padded
