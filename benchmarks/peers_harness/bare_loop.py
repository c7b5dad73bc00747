"""The limit: `llama_decode` for one token after another, with no sampling, no text and no server."""

import time

import llama_cpp

from peers_harness.peer import Arrival, Ask, PeerFailed, Reply, Setup
from plimsoll.loaders.llama_cpp.library import Library

_WORD = " the"  # one token in any vocabulary. A dense model's step costs the same for each
_TEMPLATE_TOKENS = 6  # about what a template adds to a message


class BareLoop:
    def __init__(self, setup: Setup) -> None:
        self._library = Library()
        self._model = self._library.open_model(setup.model, llama_cpp.llama_model_default_params())
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx = setup.context
        parameters.n_threads = parameters.n_threads_batch = setup.threads
        self._context = llama_cpp.llama_init_from_model(self._model, parameters)
        if not self._context:
            raise PeerFailed(f"llama.cpp could not set up a context of {setup.context:,} tokens.")

    def ask(self, ask: Ask) -> Reply:
        reply = Reply(time.perf_counter(), tokens=ask.tokens)
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self._context), False)
        prompt = self._encode("".join(message["content"] + _WORD * _TEMPLATE_TOKENS for message in ask.chat))
        tokens, word = prompt, self._encode(_WORD)[-1:]
        for _ in range(ask.tokens):
            array = (llama_cpp.llama_token * len(tokens))(*tokens)
            if status := llama_cpp.llama_decode(
                self._context, llama_cpp.llama_batch_get_one(array, len(array))
            ):
                raise PeerFailed(f"llama_decode returned {status}.")
            llama_cpp.llama_synchronize(self._context)
            reply.arrivals.append(Arrival(time.perf_counter(), _WORD))
            tokens = word
        return reply

    def close(self) -> None:
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)

    def _encode(self, text: str) -> list[int]:
        data, vocabulary = text.encode(), llama_cpp.llama_model_get_vocab(self._model)
        room = (llama_cpp.llama_token * (len(data) + 1))()
        count = llama_cpp.llama_tokenize(vocabulary, data, len(data), room, len(room), False, False)
        return list(room[:count])
