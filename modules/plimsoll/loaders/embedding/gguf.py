"""A GGUF embedding model, run by llama.cpp. It lives in a child process."""

from collections.abc import Sequence

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from plimsoll.core.model import ModelFacts
from plimsoll.loaders.embedding import MOST_INPUTS, batch_tokens
from plimsoll.loaders.llama_cpp.library import Library
from plimsoll.loaders.llama_cpp.tokenizer import GgufTokenizer
from plimsoll.options.load import LoadOptions


class Encoder:
    """The file names its pooling, but keeps neither prompts nor whether to normalise, so it always does."""

    def __init__(self, facts: ModelFacts, options: LoadOptions) -> None:
        self._library = Library()
        of_model = llama_cpp.llama_model_default_params()
        of_model.n_gpu_layers = 0
        of_model.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE  # mapped, rearranged weights would count twice
        model = self._library.open_model(facts.path, of_model)
        tokens = batch_tokens(options.n_ctx or 0)
        of_context = llama_cpp.llama_context_default_params()
        of_context.n_ctx = of_context.n_batch = of_context.n_ubatch = tokens
        of_context.n_seq_max, of_context.kv_unified, of_context.embeddings = MOST_INPUTS, True, True
        of_context.n_threads = of_context.n_threads_batch = options.threads
        self._context = llama_cpp.llama_init_from_model(model, of_context)
        if not self._context:
            raise self._library.failure(f"could not set up {facts.name}", "Choose another embedding model.")
        self._tokenizer = GgufTokenizer(self._library, model)
        self._width = llama_cpp.llama_model_n_embd_out(model)
        self._batch = llama_cpp.llama_batch_init(tokens, 0, 1)

    def vocabulary_size(self) -> int:
        return self._tokenizer.size

    def encode(self, texts: Sequence[str], purpose: str | None) -> list[list[int]]:
        return [self._tokenizer.encode(text, True) for text in texts]

    def embed(self, inputs: Sequence[Sequence[int]], purpose: str | None) -> NDArray[np.float32]:
        batch, row = self._batch, 0
        for seq, tokens in enumerate(inputs):
            for position, token in enumerate(tokens):
                batch.token[row], batch.pos[row], batch.logits[row] = token, position, True
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, seq
                row += 1
        batch.n_tokens = row
        if memory := llama_cpp.llama_get_memory(self._context):
            llama_cpp.llama_memory_clear(memory, False)
        self._library.errors.clear()
        if status := llama_cpp.llama_decode(self._context, batch):
            raise self._library.failure(f"could not embed the input (status {status})", "Try again.")
        pointers = (llama_cpp.llama_get_embeddings_seq(self._context, seq) for seq in range(len(inputs)))
        vectors: NDArray[np.float32] = np.stack(
            [np.ctypeslib.as_array(at, (self._width,)) for at in pointers]
        )
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors
