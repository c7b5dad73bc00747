"""A vocabulary small enough to check every path, and models that know nothing of the grammar."""

import zlib

import numpy as np

from plimsoll.core.reply_form import ReplyForm
from plimsoll.worker.constraints.constraint import Constraints
from tests.sampling.scripted import ScriptedModel
from tests.support.in_process import Runner

END = 0
_CONTROL = ["<end>", "[CALL]", "<|turn|>", "<think>", "</think>"]
_WORDS = ['{"', '":', '",', '"}', "true", "\n\n", "  ", "ab", "]!", "]\n", "é"]


class SmallTokenizer:
    """Control tokens, a few words, and every byte."""

    bos_id = None
    suppressed_ids = frozenset()

    def __init__(self, end_ids=(END,)):
        self.end_ids = frozenset(end_ids)
        self.control_tokens = dict(enumerate(_CONTROL))
        self._texts = [*map(str.encode, _CONTROL + _WORDS), *(bytes([byte]) for byte in range(256))]
        self.size = len(self._texts)

    def piece(self, token):
        return b"" if token in self.control_tokens else self._texts[token]

    def encode(self, text, add_special_tokens=False):
        tokens, rest = [], text.encode()
        while rest:
            tokens.append(next(token for token, each in enumerate(self._texts) if rest.startswith(each)))
            rest = rest[len(self._texts[tokens[-1]]) :]
        return tokens


TOKENIZER = SmallTokenizer()
PROMPT = TOKENIZER.encode("Go")


def noisy_model(tokenizer=TOKENIZER, **options):
    """Random, but keen enough to close what it has opened."""
    closing = [END, *tokenizer.encode('"]}')]

    def script(tokens):
        logits = np.random.default_rng(zlib.crc32(repr(tokens).encode())).normal(0, 1, tokenizer.size)
        logits[closing] += 2
        return logits

    return ScriptedModel(script, tokenizer.size, tokenizer, **options)


def wanting(*pieces):
    """A runner whose model would write these pieces, then end. Where it may not, it has no preference."""
    wanted = [token for piece in pieces for token in TOKENIZER.encode(piece)]

    def script(tokens):
        place = len(tokens) - len(PROMPT)
        return np.eye(TOKENIZER.size)[wanted[place] if place < len(wanted) else END] * 20

    return Runner(ScriptedModel(script, TOKENIZER.size, TOKENIZER))


_CONSTRAINTS = Constraints(noisy_model())


def acceptor(grammar):
    return _CONSTRAINTS.start(grammar, ReplyForm()).may_end_after
