"""Ollama, by its own routes. Its OpenAI ones cut a long prompt without a word, and template a raw one."""

import base64
import json
import threading

from plimsoll.core.errors import UnsuitableModel
from plimsoll.engine.remote.dialects.logprobs import read_logprobs
from plimsoll.engine.remote.dialects.openai import Dialect, as_named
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
from plimsoll.engine.remote.link import LONG_SILENCE_SECONDS
from plimsoll.engine.remote.transcript import Turn

_NO_CUTTING = {"truncate": False, "shift": False}


class Ollama(Dialect):
    title = "Ollama"
    options = {  # noqa: RUF012
        **as_named("temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty"),
        "repetition_penalty": "repeat_penalty",
        "repetition_penalty_range": "",
    }

    def describe(self, entry: Json, n_ctx: int | None, cancel: threading.Event) -> Traits:
        """It settles a model's context only when it loads it."""
        root, name = self.link.address.root, entry["id"]
        abilities = list_in(self.link.ask(f"{root}/api/show", cancel, {"model": name}), "capabilities")
        if abilities and "completion" not in abilities:
            raise UnsuitableModel(f"{name} does not write text. Choose another of the server's models.")
        loading = {"model": name, **_NO_CUTTING, "options": {"num_ctx": n_ctx} if n_ctx else {}}
        self.link.ask(f"{root}/api/generate", cancel, loading, LONG_SILENCE_SECONDS)
        running = list_in(self.link.ask(f"{root}/api/ps", cancel), "models")
        loaded = next((each for each in running if text_in(each, "name") == name), None)
        sees = "vision" in abilities if abilities else None
        return Traits(count_in(loaded, "context_length") or None, sees, "thinking" in abilities)

    def request(self, asked: Asked) -> tuple[str, Json]:
        sampling, root = asked.sampling, self.link.address.root
        options = self._sampling(asked) | {
            "num_ctx": asked.n_ctx,
            "num_predict": sampling.max_new_tokens or -1,
            "repeat_last_n": sampling.repetition_penalty_range or -1,
        }
        body: Json = {"model": asked.model, "options": options, **_NO_CUTTING}
        if asked.grammar:
            body["format"] = json.loads(asked.grammar.source)
        if sampling.logprobs is not None:
            body |= {"logprobs": True, "top_logprobs": sampling.logprobs}
        if isinstance(talk := asked.prompt, str):
            return f"{root}/api/generate", body | {"prompt": talk, "raw": True}
        if asked.traits.can_switch_thinking and talk.variables:
            body["think"] = talk.variables.get("enable_thinking", True) and (
                talk.variables.get("reasoning_effort") or True
            )
        return f"{root}/api/chat", body | {"messages": list(map(_message, talk.with_begun))}

    def read(self, message: Json) -> Chunk:
        return Chunk(
            text_in(message, "message", "content") or text_in(message, "response"),
            text_in(message, "message", "thinking"),
            read_logprobs(within(message, "logprobs")),
            (text_in(message, "done_reason") or "stop") if message.get("done") else "",
            prompt_tokens=count_in(message, "prompt_eval_count"),
            reply_tokens=count_in(message, "eval_count"),
        )


def _message(turn: Turn) -> Json:
    text = "".join(part for part in turn.parts if isinstance(part, str))
    images = [base64.b64encode(part.data).decode() for part in turn.parts if not isinstance(part, str)]
    return {"role": turn.role, "content": text} | ({"images": images} if images else {})
