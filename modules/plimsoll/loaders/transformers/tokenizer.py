"""The tokenizer of a Hugging Face folder."""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.loaders.encoding import visible_markers
from plimsoll.loaders.infill import find_infill
from plimsoll.loaders.mamba_ssm import is_original_layout
from plimsoll.loaders.transformers.neox_tokenizer import find_neox_tokenizer

_VOCABULARY_FILES = ("tokenizer.json", "tekken.json", "vocab.json", "vocab.txt", "*.model", "*.spm")
_NEOX_END = "<|endoftext|>"


def open_tokenizer(path: Path) -> "FolderTokenizer":
    config = _read_json(path / "config.json")
    try:
        tokenizer = _load_for_original_mamba(path) if is_original_layout(config) else _load(path)
    except PlimsollError:
        raise
    except Exception as error:
        raise _unreadable(path, error) from error
    return FolderTokenizer(
        tokenizer, [_read_json(path / "generation_config.json"), config, config.get("text_config")]
    )


def _load(path: Path) -> Any:
    from transformers import AutoTokenizer

    # Given no vocabulary, transformers makes up an empty one.
    if not _has_vocabulary(path):
        raise PlimsollError(
            f"{path} has no tokenizer. Copy tokenizer.json there from the model's repository."
        )
    return AutoTokenizer.from_pretrained(path, trust_remote_code=False)


def _load_for_original_mamba(path: Path) -> Any:
    from transformers import GPTNeoXTokenizer, PreTrainedTokenizerFast

    file = path / "tokenizer.json"
    if not _has_vocabulary(path):
        file = find_neox_tokenizer(path)
    elif "tokenizer_class" in _read_json(path / "tokenizer_config.json"):
        return _load(path)
    elif not file.exists():
        return GPTNeoXTokenizer.from_pretrained(path)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(file))
    # Nothing else in this layout names the special tokens.
    if _NEOX_END in tokenizer.get_added_vocab():
        tokenizer.bos_token = tokenizer.eos_token = _NEOX_END
    return tokenizer


def _has_vocabulary(path: Path) -> bool:
    return any(any(path.glob(pattern)) for pattern in _VOCABULARY_FILES)


def _unreadable(path: Path, error: Exception) -> PlimsollError:
    from transformers import __version__

    cause, way_out = " ".join(str(error).split())[:200].rstrip("."), "Download the model again"
    if "trust_remote_code" in str(error):
        cause = "it needs the Python code in that folder, which Plimsoll does not run"
        way_out = "Use a version made for transformers itself"
    return PlimsollError(
        f"transformers {__version__} cannot read the tokenizer in {path}: {cause}. "
        f"{way_out}, or a GGUF file of it."
    )


class FolderTokenizer:
    def __init__(self, tokenizer: Any, configs: list[dict[str, Any] | None]) -> None:
        self._tokenizer = tokenizer
        self._added = tokenizer.added_tokens_decoder
        self._control = {token for token, added in self._added.items() if added.special}
        self._control.update(tokenizer.all_special_ids)
        self._byte_of = (
            _byte_level_alphabet() if tokenizer.convert_tokens_to_string(["aĠb"]) == "a b" else None
        )
        self._anchor = self.encode("a", False)
        self.bos_id: int | None = tokenizer.bos_token_id
        self.end_ids = _ids(configs, "eos_token_id") | _ids([{"id": tokenizer.eos_token_id}], "id")
        self.suppressed_ids = _ids(configs, "suppress_tokens") | _lone_bad_words(configs)

    @cached_property
    def control_tokens(self) -> dict[int, str]:
        names = {token: self._tokenizer.convert_ids_to_tokens(token) for token in self._control}
        return {token: name for token, name in names.items() if name}

    @cached_property
    def info(self) -> TokenizerInfo:
        template = self._tokenizer.chat_template
        if isinstance(template, dict):
            template = template.get("default") or next(iter(template.values()), None)
        shown = (added.content for token, added in self._added.items() if token not in self._control)
        named = self._tokenizer.special_tokens_map
        return TokenizerInfo(
            chat_template=template or None,
            special_tokens={name: text for name, text in named.items() if isinstance(text, str)},
            control_markers=frozenset(self.control_tokens.values()),
            visible_markers=visible_markers(shown, template),
            infill=find_infill({added.content for added in self._added.values()}),
        )

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False))

    def piece(self, token: int) -> bytes:
        # A model's vocabulary may be padded beyond its tokenizer's.
        name = (
            None
            if token in self._control or token >= self.size
            else self._tokenizer.convert_ids_to_tokens(token)
        )
        if not name:
            return b""
        if (
            self._byte_of
            and token not in self._added
            and all(character in self._byte_of for character in name)
        ):
            return bytes(self._byte_of[character] for character in name)
        if byte := re.fullmatch("<0x([0-9A-F]{2})>", name):
            return bytes.fromhex(byte[1])
        # Decoded alone, a word would lose its leading space.
        return self._decode([*self._anchor, token]).removeprefix(self._anchor_text).encode()

    @cached_property
    def _anchor_text(self) -> str:
        return self._decode(self._anchor)

    @cached_property
    def size(self) -> int:
        return int(max(self._tokenizer.get_vocab().values())) + 1

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))


def _byte_level_alphabet() -> dict[str, int]:
    """Byte-level vocabularies write a printable Latin-1 byte as itself, and the others from U+0100 on."""
    printable = [byte for byte in range(256) if chr(byte).isprintable() and byte != 0x20]
    others = sorted(set(range(256)) - set(printable))
    return {chr(byte): byte for byte in printable} | {
        chr(0x100 + index): byte for index, byte in enumerate(others)
    }


def _ids(configs: list[dict[str, Any] | None], key: str) -> frozenset[int]:
    values = [config.get(key) for config in configs if config]
    return frozenset(
        token
        for value in values
        for token in (value if isinstance(value, list) else [value])
        if isinstance(token, int)
    )


def _lone_bad_words(configs: list[dict[str, Any] | None]) -> frozenset[int]:
    """Marian forbids its padding token this way."""
    words = (word for config in configs if config for word in config.get("bad_words_ids") or ())
    return frozenset(word[0] for word in words if isinstance(word, list) and len(word) == 1)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise PlimsollError(
            f"{path} is not valid JSON ({error}). Mend it, or fetch the model again."
        ) from None
