"""Another Plimsoll, which takes every option under the same name."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from plimsoll.core.reply_form import Grammar
from plimsoll.engine.remote.dialects.openai import Dialect, as_named
from plimsoll.engine.remote.dialects.shapes import Asked, Chunk, Json, Traits, list_in
from plimsoll.engine.remote.transcript import Conversation
from plimsoll.engine.remote.unhonoured import HANDLED_HERE
from plimsoll.options.sampling import SamplingOptions


class Plimsoll(Dialect):
    title = "Plimsoll"
    options = as_named(*(name for name in SamplingOptions.model_fields if name not in HANDLED_HERE))
    grammars = ("json_schema", "regex", "gbnf", "lark")
    continues = True
    guards_context = True

    def describe(self, entry: Json, n_ctx: int | None, cancel: threading.Event) -> Traits:
        return replace(super().describe(entry, n_ctx, cancel), can_switch_thinking=True)

    def read(self, message: Json) -> Chunk:
        notices = tuple(map(self.link.quotable, list_in(message, "notices")))
        return replace(super().read(message), notices=notices)

    def _sampling(self, asked: Asked) -> Json:
        return super()._sampling(asked) | {"seed": asked.seed, "auto_max_new_tokens": not self._limit(asked)}

    def _limit(self, asked: Asked) -> int | None:
        return asked.sampling.max_new_tokens

    def _grammar(self, grammar: Grammar) -> Json:
        return {grammar.kind if grammar.kind in ("json_schema", "regex") else "grammar": grammar.source}

    def _chat(self, talk: Conversation) -> Json:
        return super()._chat(talk) | {"continue_final_message": bool(talk.begun)}

    def _variables(self, variables: Mapping[str, Any]) -> Json:
        return dict(variables)
