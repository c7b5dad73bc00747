"""vLLM's server."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from plimsoll.core.reply_form import Grammar
from plimsoll.engine.remote.dialects.openai import Dialect, as_named, bias_with_bans
from plimsoll.engine.remote.dialects.shapes import Asked, Json, Traits
from plimsoll.engine.remote.transcript import Conversation


class Vllm(Dialect):
    title = "vLLM"
    options = {  # noqa: RUF012
        **Dialect.options,
        **as_named("top_k", "min_p", "repetition_penalty", "skip_special_tokens"),
        "min_length": "min_tokens",
        "ban_eos_token": "ignore_eos",
        "custom_token_bans": "",
    }
    grammars = ("json_schema", "regex", "gbnf")
    continues = True
    guards_context = True

    def describe(self, entry: Json, n_ctx: int | None, cancel: threading.Event) -> Traits:
        return replace(super().describe(entry, n_ctx, cancel), can_switch_thinking=True)

    def _sampling(self, asked: Asked) -> Json:
        top_k = asked.sampling.top_k or -1  # older versions refuse 0
        return super()._sampling(asked) | bias_with_bans(asked.sampling, never=-100) | {"top_k": top_k}

    def _grammar(self, grammar: Grammar) -> Json:
        if grammar.kind == "json_schema":
            return super()._grammar(grammar)
        name = "regex" if grammar.kind == "regex" else "grammar"
        return {"structured_outputs": {name: grammar.source}, f"guided_{name}": grammar.source}  # new and old

    def _chat(self, talk: Conversation) -> Json:
        going_on = {"continue_final_message": True, "add_generation_prompt": False}
        return super()._chat(talk) | (going_on if talk.begun else {})

    def _variables(self, variables: Mapping[str, Any]) -> Json:
        return super()._variables(variables) | ({"chat_template_kwargs": variables} if variables else {})
