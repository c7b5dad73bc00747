"""An extension's Vocabulary as a tokenizer."""

import json
import operator
import re
from collections.abc import Iterable
from pathlib import Path

from plimsoll.core.prompt import TokenizerInfo
from plimsoll.extension.providers import Vocabulary
from plimsoll.loaders.encoding import visible_markers
from plimsoll.plugins.loader import Recipe


def open_tokenizer(path: Path) -> "ExtensionTokenizer":
    recipe = Recipe.from_environment()
    with recipe.guard():
        vocabulary = recipe.vocabulary.load()(json.loads(recipe.settings), path)
        if not isinstance(vocabulary, Vocabulary):
            raise TypeError(f"{recipe.vocabulary.target} gave {type(vocabulary).__name__}, not a Vocabulary")
        return ExtensionTokenizer(vocabulary, recipe)


class ExtensionTokenizer:
    suppressed_ids = frozenset[int]()

    def __init__(self, vocabulary: Vocabulary, recipe: Recipe) -> None:
        self._encode = vocabulary.encode
        self._recipe = recipe
        self._pieces = pieces = list(vocabulary.pieces)
        if not pieces or not all(isinstance(piece, bytes) for piece in pieces):
            raise TypeError("a Vocabulary's pieces must be bytes, one for each token")
        if not isinstance(template := vocabulary.chat_template, str | None):
            raise TypeError("a Vocabulary's chat_template must be a text or None")
        self.size = len(pieces)
        start = self._ids([] if vocabulary.start_id is None else [vocabulary.start_id])
        ends = self._ids(vocabulary.end_ids)
        self.bos_id, self.end_ids = start[0] if start else None, frozenset(ends)
        control = [*start, *ends, *self._ids(vocabulary.control_ids)]
        self.control_tokens = {token: pieces[token].decode(errors="replace") for token in control}
        for token in control:
            pieces[token] = b""
        named = {"bos_token": start, "eos_token": ends}
        tags = (
            piece.decode(errors="replace") for piece in pieces if re.fullmatch(rb"<.{3,}>|\[.{3,}\]", piece)
        )
        self.info = TokenizerInfo(
            template,
            {name: self.control_tokens[ids[0]] for name, ids in named.items() if ids},
            frozenset(filter(None, self.control_tokens.values())),
            visible_markers(tags, template),
        )

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        with self._recipe.guard():
            tokens = self._ids(self._encode(text))
        return [self.bos_id, *tokens] if add_special_tokens and self.bos_id is not None else tokens

    def piece(self, token: int) -> bytes:
        return self._pieces[token]

    def _ids(self, tokens: Iterable[int]) -> list[int]:
        ids = list(map(operator.index, tokens))
        if strays := [token for token in ids if not 0 <= token < self.size]:
            raise ValueError(f"there is no token {strays[0]} among the Vocabulary's {self.size:,} pieces")
        return ids
