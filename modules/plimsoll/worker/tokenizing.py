"""The tokenizer's own small process, which answers whatever the model is doing."""

import importlib
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt, TokenizerInfo
from plimsoll.loaders.encoding import encode_prompt
from plimsoll.loaders.heavy import Tokenizer
from plimsoll.worker.spelling import spelling


class TokenizerService:
    def __init__(self, package: str, path: Path) -> None:
        # transformers would import PyTorch if it found it: seconds, and hundreds of megabytes.
        sys.modules["torch"] = None  # type: ignore[assignment]
        self._tokenizer: Tokenizer = importlib.import_module(f"{package}.tokenizer").open_tokenizer(path)

    def info(self) -> TokenizerInfo:
        return self._tokenizer.info

    def encode(self, prompt: Prompt) -> list[int]:
        return encode_prompt(self._tokenizer, prompt)

    def pieces(self, tokens: Sequence[int]) -> list[bytes]:
        size = self._tokenizer.size
        if stray := [token for token in tokens if not 0 <= token < size]:
            raise PlimsollError(f"This model has no token {stray[0]}: its ids run from 0 to {size - 1:,}.")
        return list(map(spelling(self._tokenizer, None), tokens))

    def decode(self, tokens: Sequence[int], skip_special_tokens: bool) -> str:
        tokenizer, pieces = self._tokenizer, self.pieces(tokens)
        is_text = [token not in tokenizer.control_tokens for token in tokens]
        adds_a_space = b"".join(map(tokenizer.piece, tokenizer.encode("a", False))) == b" a"  # SentencePiece
        if adds_a_space and any(is_text):
            first = is_text.index(True)
            pieces[first] = pieces[first].removeprefix(b" ")
        kept = itertools.compress(pieces, is_text) if skip_special_tokens else pieces
        return b"".join(kept).decode(errors="replace")
