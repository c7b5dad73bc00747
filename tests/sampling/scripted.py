"""A model whose logits are a function of its tokens, and short ways to run samplers on given logits."""

import zlib
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from plimsoll.loaders.heavy import ArrayLogits, LoadReport
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.sampling.sampler import Sampler

NEUTRAL = SamplingOptions(temperature=1, top_p=1)


@dataclass
class Letters:
    """Token 0 ends a reply; the others are a, b, c and so on."""

    end_ids: frozenset = frozenset({0})
    suppressed_ids: frozenset = frozenset()
    pieces: tuple = (b"", *(bytes([letter]) for letter in b"abcdefghijklmnopqrstuvwxyz"))
    bos_id = None
    control_tokens = MappingProxyType({0: "<end>"})

    def piece(self, token):
        return self.pieces[token % len(self.pieces)]


class ScriptedModel:
    always_rewinds = True

    def __init__(self, script, size, tokenizer=None, decoder_start=(), **options):
        self.report = LoadReport(LoadOptions(**{"n_ctx": 512} | options), "CPU", decoder_start=decoder_start)
        self.tokenizer = tokenizer or Letters()
        self.vocabulary_size = size
        self.script = script
        self.wrap = ArrayLogits
        self._sequences = {}

    def forward(self, steps):
        assert sum(len(step.tokens) for step in steps) <= self.report.options.n_batch
        for step in steps:
            self._sequences[step.seq] = self._sequences.get(step.seq, ()) + tuple(step.tokens)
        rows = [self.script(self._sequences[step.seq]) for step in steps if step.wants_logits]
        return [self.wrap(np.array(row, dtype=np.float32)) for row in rows]

    def rewind(self, seq, keep):
        self._sequences[seq] = self._sequences[seq][:keep]
        return True

    def fork(self, source, target):
        self._sequences[target] = self._sequences.get(source, ())

    def drop(self, seq):
        self._sequences.pop(seq, None)


def random_model(size=12, **settings):
    """Its logits depend on every token so far."""

    def script(tokens):
        return np.random.default_rng(zlib.crc32(repr(tokens).encode())).normal(0, 2, size)

    return ScriptedModel(script, size, **settings)


def sampler_for(size, history=(1,), seed=0, tokenizer=None, **options):
    model = ScriptedModel(None, size, tokenizer)
    return Sampler.start(NEUTRAL.updated(options), seed, list(history), model)


def scores_of(sampler, logits):
    """Over the whole vocabulary, with minus infinity for what was dropped."""
    candidates = sampler.candidates(lambda: np.array(logits, dtype=np.float32))
    scores = np.full(len(logits), -np.inf, dtype=np.float32)
    scores[candidates.tokens] = candidates.scores
    return scores


def sampled_scores(logits, **settings):
    return scores_of(sampler_for(len(logits), **settings), logits)


def kept(probabilities, **settings):
    return np.flatnonzero(sampled_scores(np.log(probabilities), **settings) > -np.inf).tolist()


def softmax(scores):
    weights = np.exp(np.asarray(scores, dtype=np.float64) - np.max(scores))
    return weights / weights.sum()


def random_logits(seed, size=5000):
    return np.random.default_rng(seed).normal(0, 3, size).astype(np.float32)
