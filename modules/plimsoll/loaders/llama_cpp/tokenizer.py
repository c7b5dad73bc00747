"""The vocabulary of a GGUF file."""

import ctypes
from functools import cached_property
from pathlib import Path
from typing import Any

import llama_cpp

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.loaders.encoding import visible_markers
from plimsoll.loaders.infill import find_infill
from plimsoll.loaders.llama_cpp.library import Library

_CONTROL = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN


def open_tokenizer(path: Path) -> "GgufTokenizer":
    library = Library()
    parameters = llama_cpp.llama_model_default_params()
    parameters.vocab_only, parameters.n_gpu_layers = True, 0
    return GgufTokenizer(library, library.open_model(path, parameters))


class GgufTokenizer:
    def __init__(self, library: Library, model: Any) -> None:
        self._library = library
        self._model = model
        self._vocab = llama_cpp.llama_model_get_vocab(model)
        if llama_cpp.llama_vocab_type(self._vocab) == llama_cpp.LLAMA_VOCAB_TYPE_NONE:
            raise PlimsollError(
                "This GGUF file has no tokenizer. Convert it again from a folder that has one."
            )
        self.size: int = llama_cpp.llama_vocab_n_tokens(self._vocab)
        bos = llama_cpp.llama_vocab_bos(self._vocab)
        self.bos_id: int | None = bos if bos >= 0 else None

    @cached_property
    def end_ids(self) -> frozenset[int]:
        return frozenset(
            token for token in range(self.size) if llama_cpp.llama_vocab_is_eog(self._vocab, token)
        )

    @cached_property
    def suppressed_ids(self) -> frozenset[int]:
        count = ctypes.c_int32()
        tokens = llama_cpp.llama_vocab_get_suppress_tokens(self._vocab, ctypes.byref(count))
        return frozenset(tokens[index] for index in range(count.value))

    @cached_property
    def control_tokens(self) -> dict[int, str]:
        return self._texts(_CONTROL)

    @cached_property
    def info(self) -> TokenizerInfo:
        source = llama_cpp.llama_model_chat_template(self._model, None)
        template = source.decode(errors="replace") if source else None
        control = frozenset(self.control_tokens.values())
        shown = self._texts(llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED).values()
        infill = (llama_cpp.llama_vocab_fim_pre, llama_cpp.llama_vocab_fim_suf, llama_cpp.llama_vocab_fim_mid)
        declared = tuple(self._text(token) for find in infill if (token := find(self._vocab)) >= 0)
        named = {
            "bos_token": llama_cpp.llama_vocab_bos(self._vocab),
            "eos_token": llama_cpp.llama_vocab_eos(self._vocab),
            "pad_token": llama_cpp.llama_vocab_pad(self._vocab),
        }
        return TokenizerInfo(
            chat_template=template,
            special_tokens={name: self._text(token) for name, token in named.items() if token >= 0},
            control_markers=control,
            visible_markers=visible_markers(shown, template),
            infill=find_infill(control.union(shown), declared),
        )

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        data = text.encode()
        count = -(len(data) // 2 + 16)
        while count < 0:  # a negative count is the room that it needs
            tokens = (llama_cpp.llama_token * -count)()
            count = llama_cpp.llama_tokenize(
                self._vocab, data, len(data), tokens, -count, add_special_tokens, True
            )
        return list(tokens[:count])

    def piece(self, token: int) -> bytes:
        if not 0 <= token < self.size:
            return b""  # llama.cpp would abort
        length = -64
        while length < 0:
            buffer = ctypes.create_string_buffer(-length)
            length = llama_cpp.llama_token_to_piece(self._vocab, token, buffer, -length, 0, False)
        return buffer.raw[:length]

    @cached_property
    def _attributes(self) -> list[int]:
        return [llama_cpp.llama_vocab_get_attr(self._vocab, token) for token in range(self.size)]

    def _texts(self, attribute: int) -> dict[int, str]:
        tokens = (token for token, found in enumerate(self._attributes) if found & attribute)
        return {token: text for token in tokens if (text := self._text(token))}

    def _text(self, token: int) -> str:
        return str(llama_cpp.llama_vocab_get_text(self._vocab, token).decode(errors="replace"))
