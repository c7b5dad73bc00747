"""A model whose next token is a hash of its whole sequence, and which checks the scheduler's promises."""

import zlib
from types import MappingProxyType

import numpy as np

from plimsoll.core.prompt import TokenizerInfo
from plimsoll.loaders.heavy import ArrayLogits, LoadReport
from plimsoll.options.load import LoadOptions

END, CONTROL, POISON, VOCABULARY = 0, 1, 27, 28


class ToyTokenizer:
    info = TokenizerInfo()
    bos_id = None
    size = VOCABULARY
    control_tokens = MappingProxyType({})
    end_ids = frozenset({END})
    suppressed_ids = frozenset({POISON})

    def encode(self, text, add_special_tokens):
        return [ord(letter) - ord("a") + 2 for letter in text if "a" <= letter <= "y"]

    def piece(self, token):
        return b"" if token in (END, CONTROL) else bytes([ord("a") + token - 2])


def logits_after(tokens):
    return np.random.default_rng(zlib.crc32(bytes(tokens))).normal(size=VOCABULARY).astype(np.float32)


class ToyModel:
    tokenizer = ToyTokenizer()
    vocabulary_size = VOCABULARY

    def __init__(self, always_rewinds=True, script=None, max_positions=None, tile=0, **options):
        options = LoadOptions(**{"n_ctx": 64} | options)
        self.report = LoadReport(options, "CPU", max_positions=max_positions, checks_drafts=always_rewinds)
        self.always_rewinds = always_rewinds
        self.sequences = [[] for _ in range(options.n_seq)]
        self.tile = tile
        self.calls = []
        self.broken_promises = []
        self._script = list(script or [])  # tokens to favour, in turn

    def forward(self, steps):
        self.calls.append(steps)
        for step in steps:
            self.sequences[step.seq] += step.tokens
        promises = {
            "a step for each sequence at most": len({step.seq for step in steps}) == len(steps),
            "no empty step": steps and all(step.tokens for step in steps),
            "within n_batch": sum(len(step.tokens) for step in steps) <= self.report.options.n_batch,
            "within n_ctx": sum(map(len, self.sequences)) <= self.report.options.n_ctx,
        }
        self.broken_promises += [promise for promise, kept in promises.items() if not kept]
        return [
            self._logits(tokens[: len(tokens) - back])
            for step in steps
            for tokens in [self.sequences[step.seq]]
            for back in reversed(range(step.outputs))
        ]

    def read_unless(self, step, is_wanted_elsewhere):
        return not is_wanted_elsewhere() and self.forward([step]) == []

    def rewind(self, seq, keep):
        assert 0 < keep < len(self.sequences[seq])
        if self.always_rewinds:
            del self.sequences[seq][keep:]
        return self.always_rewinds

    def snapshot(self, seq):
        return tuple(self.sequences[seq])

    def restore(self, seq, keep, snapshot):
        assert tuple(self.sequences[seq][:keep]) == snapshot
        self.sequences[seq] = list(snapshot)

    def export(self, seq):
        return np.array(self.sequences[seq], np.uint8)

    def adopt(self, seq, length, state):
        assert not self.sequences[seq] and len(state) == length
        self.sequences[seq] = state.tolist()
        if sum(map(len, self.sequences)) > self.report.options.n_ctx:
            self.broken_promises.append("room for what it adopts")

    def fork(self, source, target):
        assert not self.sequences[target]
        self.sequences[target] = self.sequences[source].copy()

    def drop(self, seq):
        self.sequences[seq] = []

    def _logits(self, tokens):
        values = logits_after(tokens)
        if POISON in tokens:
            values[5] = np.nan
        if self._script:
            values[self._script.pop(0)] = 100
        return ArrayLogits(values)
