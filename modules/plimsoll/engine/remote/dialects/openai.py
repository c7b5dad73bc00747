"""OpenAI's protocol with nothing added, since a strict server refuses a field that it does not know."""

import json
import threading
from collections.abc import Mapping
from typing import Any, ClassVar

from plimsoll.core.reply_form import Grammar
from plimsoll.engine.remote.dialects.logprobs import read_logprobs
from plimsoll.engine.remote.dialects.shapes import (
    Asked,
    Chunk,
    Json,
    Traits,
    count_in,
    list_in,
    text_in,
    within,
)
from plimsoll.engine.remote.link import Link
from plimsoll.engine.remote.transcript import Conversation, Turn
from plimsoll.options.sampling import SamplingOptions

_CONTEXT_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length", "n_ctx")
_LEAST_ROOM = 16


def as_named(*names: str) -> dict[str, str]:
    return {name: name for name in names}


class Dialect:
    title = "an OpenAI-compatible server"
    # The sampling options that it honours, with its names for them. All are always sent, or its own
    # defaults would apply. One that `_sampling` translates has no name here.
    options: ClassVar[Mapping[str, str]] = as_named(
        "temperature", "top_p", "presence_penalty", "frequency_penalty", "logit_bias"
    )
    grammars: ClassVar[tuple[str, ...]] = ("json_schema",)
    continues = False  # it is known to go on from a begun answer
    guards_context = False  # it is known to refuse a prompt that is too long, rather than cut it

    def __init__(self, link: Link) -> None:
        self.link = link

    def describe(self, entry: Json, n_ctx: int | None, cancel: threading.Event) -> Traits:
        """`entry` is the model's in the server's list, and `n_ctx` the user's wish."""
        told = next(filter(None, (count_in(entry, key) for key in _CONTEXT_KEYS)), None)
        return Traits(told)

    def request(self, asked: Asked) -> tuple[str, Json]:
        """The URL and the body."""
        body = {"model": asked.model, "stream": True, "stream_options": {"include_usage": True}}
        body |= self._sampling(asked) | (self._grammar(asked.grammar) if asked.grammar else {})
        if (limit := self._limit(asked)) is not None:
            body["max_tokens"] = limit
        logprobs = asked.sampling.logprobs
        if isinstance(asked.prompt, str):
            body |= {"prompt": asked.prompt} | ({} if logprobs is None else {"logprobs": logprobs})
            return f"{self.link.address.url}/completions", body
        body |= {} if logprobs is None else {"logprobs": True, "top_logprobs": logprobs}
        return f"{self.link.address.url}/chat/completions", body | self._chat(asked.prompt)

    def read(self, message: Json) -> Chunk:
        choice = within(message, "choices", 0)
        said = within(choice, "delta") or within(choice, "message")
        parts = "".join(text_in(part, "text") for part in list_in(said, "content"))
        return Chunk(
            text_in(said, "content") or parts or text_in(said, "refusal") or text_in(choice, "text"),
            text_in(said, "reasoning_content") or text_in(said, "reasoning"),
            read_logprobs(within(choice, "logprobs")),
            text_in(choice, "finish_reason"),
            prompt_tokens=count_in(message, "usage", "prompt_tokens"),
            cached_tokens=count_in(message, "usage", "prompt_tokens_details", "cached_tokens"),
            reply_tokens=count_in(message, "usage", "completion_tokens"),
        )

    def _sampling(self, asked: Asked) -> Json:
        values = asked.sampling.model_dump(mode="json")
        values["temperature"] = 0 if asked.sampling.greedy else values["temperature"]
        values["top_p"] = max(values["top_p"], 1e-6)  # some refuse 0
        sent = {
            theirs: values[ours] for ours, theirs in self.options.items() if theirs and values[ours] != {}
        }
        return sent | {"seed": asked.seed % (2**32 - 1)}  # llama.cpp takes that one for "draw one"

    def _limit(self, asked: Asked) -> int | None:
        """Some refuse a limit that the context cannot hold, and give a raw text 16 tokens without one."""
        limit, room = asked.sampling.max_new_tokens, max(_LEAST_ROOM, asked.n_ctx - asked.prompt_tokens)
        if limit is None:
            return room if isinstance(asked.prompt, str) else None
        return min(limit, room) if asked.traits.n_ctx else limit

    def _grammar(self, grammar: Grammar) -> Json:
        schema = {"name": "reply", "schema": json.loads(grammar.source)}
        return {"response_format": {"type": "json_schema", "json_schema": schema}}

    def _chat(self, talk: Conversation) -> Json:
        return {"messages": list(map(_message, talk.with_begun))} | self._variables(talk.variables)

    def _variables(self, variables: Mapping[str, Any]) -> Json:
        return {name: value for name, value in variables.items() if name == "reasoning_effort"}


def bias_with_bans(sampling: SamplingOptions, never: object) -> Json:
    biases: dict[int, object] = {**sampling.logit_bias, **dict.fromkeys(sampling.banned_tokens, never)}
    return {"logit_bias": {str(token): bias for token, bias in biases.items()}} if biases else {}


def _message(turn: Turn) -> Json:
    if all(isinstance(part, str) for part in turn.parts):
        return {"role": turn.role, "content": "".join(map(str, turn.parts))}
    parts = [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": part.data_url}}
        for part in turn.parts
    ]
    return {"role": turn.role, "content": parts}
