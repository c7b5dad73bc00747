"""The tokenizer's own small process, which answers whatever the model is doing."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from plimsoll.core.prompt import Prompt, TokenizerInfo
from plimsoll.loaders.encoding import encode_prompt
from plimsoll.loaders.heavy import Tokenizer
from plimsoll.worker.spelling import decode, spell_all


class TokenizerService:
    def __init__(self, package: str, path: Path, may_need_torch: bool = False) -> None:
        if not may_need_torch:
            # transformers would import PyTorch if it found it: seconds, and hundreds of megabytes.
            sys.modules["torch"] = None  # type: ignore[assignment]
        self._tokenizer: Tokenizer = importlib.import_module(f"{package}.tokenizer").open_tokenizer(path)

    def info(self) -> TokenizerInfo:
        return self._tokenizer.info

    def encode(self, prompt: Prompt, pictures: Mapping[str, Sequence[int]] | None = None) -> list[int]:
        return encode_prompt(self._tokenizer, prompt, pictures)

    def pieces(self, tokens: Sequence[int]) -> list[bytes]:
        return spell_all(self._tokenizer, tokens)

    def decode(self, tokens: Sequence[int], skip_special_tokens: bool) -> str:
        return decode(self._tokenizer, tokens, skip_special_tokens)
