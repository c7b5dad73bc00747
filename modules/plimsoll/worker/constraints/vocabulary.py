"""A model's tokens as llguidance needs them, built the same way from every loader's tokenizer."""

from functools import cached_property

import numpy as np
from llguidance import LLTokenizer, TokenizerWrapper

from plimsoll.loaders.encoding import encode_mid_text
from plimsoll.loaders.heavy import Model
from plimsoll.worker.sampling.candidates import Indexes

_SPECIAL = b"\xff"  # llguidance's mark for a token that no text can match; it never occurs in UTF-8


class Vocabulary:
    """The control tokens in `shown` count as their text. A grammar reaches the others only by name."""

    def __init__(self, model: Model, shown: frozenset[str]) -> None:
        self._tokenizer = tokenizer = model.tokenizer
        self.size = model.vocabulary_size
        self.end_ids = self._ids([token for token in tokenizer.end_ids if token < self.size])
        control = tokenizer.control_tokens
        self.spellings = [
            control[token].encode() if token in control else tokenizer.piece(token)
            for token in range(self.size)
        ]
        hidden = {token for token, text in control.items() if text not in shown} | tokenizer.end_ids
        self._entries = [
            _SPECIAL + (spelling or b"<>") if token in hidden else b"" if _SPECIAL in spelling else spelling
            for token, spelling in enumerate(self.spellings)
        ]
        self._by_entry = {entry: token for token, entry in enumerate(self._entries)}
        self._longest = max(map(len, self._entries))
        # llguidance needs an end token. For a model that has none, one stands beyond its vocabulary.
        ends = self.end_ids.tolist() or [self.size]
        entries = self._entries if len(self.end_ids) else [*self._entries, _SPECIAL + b"<end>"]
        self.native = LLTokenizer(TokenizerWrapper(_Adapter(self, entries, ends[0])), eos_token=ends)

    @cached_property
    def line_breaks(self) -> Indexes:
        return self._ids([token for token, entry in enumerate(self._entries) if entry in (b"\n", b"\n\n")])

    def encode(self, text: bytes) -> list[int]:
        """As the model is used to seeing `text`, unless its tokenizer would change the text."""
        tokens = self.encode_with_markers(text)
        exact = b"".join(self._entries[token] if token < self.size else _SPECIAL for token in tokens) == text
        return tokens if exact else self.spell_out(text)

    def encode_with_markers(self, text: bytes) -> list[int]:
        return encode_mid_text(self._tokenizer, text.decode(errors="replace"))

    def spell_out(self, text: bytes) -> list[int]:
        """The longest token at each place, as far as the vocabulary has the bytes."""
        tokens, start = [], 0
        while start < len(text):
            ends = range(min(len(text), start + self._longest), start, -1)
            if (end := next((end for end in ends if text[start:end] in self._by_entry), None)) is None:
                break
            tokens.append(self._by_entry[text[start:end]])
            start = end
        return tokens

    @staticmethod
    def _ids(tokens: list[int]) -> Indexes:
        return np.array(sorted(tokens), dtype=np.intp)


class _Adapter:
    """What llguidance's TokenizerWrapper wraps."""

    bos_token_id = None

    def __init__(self, vocabulary: Vocabulary, tokens: list[bytes], eos_token_id: int) -> None:
        self._vocabulary = vocabulary
        self.tokens = tokens
        self.eos_token_id = eos_token_id

    def __call__(self, text: bytes) -> list[int]:
        return self._vocabulary.encode(text)
