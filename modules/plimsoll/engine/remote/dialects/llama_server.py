"""llama.cpp's server."""

import contextlib
import json
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from plimsoll.core.events import Progress
from plimsoll.core.reply_form import Grammar
from plimsoll.engine.remote.dialects.openai import Dialect, as_named, bias_with_bans
from plimsoll.engine.remote.dialects.shapes import Asked, Chunk, Json, Traits, count_in, text_in, within
from plimsoll.engine.remote.faults import Refusal

# Started without --parallel, it has this many slots and one context for all. It does not say which it is.
_USUAL_SLOTS = 4


class LlamaServer(Dialect):
    title = "llama-server"
    options = {  # noqa: RUF012
        **Dialect.options,
        **as_named("top_k", "min_p", "typical_p", "xtc_probability", "xtc_threshold", "top_n_sigma"),
        **as_named("dry_multiplier", "dry_base", "dry_allowed_length", "mirostat_tau", "mirostat_eta"),
        "mirostat_mode": "mirostat",
        "repetition_penalty": "repeat_penalty",
        "ban_eos_token": "ignore_eos",
        **dict.fromkeys(["repetition_penalty_range", "dry_sequence_breakers", "custom_token_bans"], ""),
    }
    grammars = ("json_schema", "gbnf")
    continues = True
    guards_context = True

    def describe(self, entry: Json, n_ctx: int | None, cancel: threading.Event) -> Traits:
        told = None
        with contextlib.suppress(Refusal):  # a proxy may pass on only /v1
            told = self.link.ask(
                f"{self.link.address.root}/props?{urlencode({'model': entry['id']})}", cancel
            )
        template = text_in(told, "chat_template")
        return Traits(
            count_in(told, "default_generation_settings", "n_ctx")
            or count_in(entry, "meta", "n_ctx")
            or None,
            within(told, "modalities", "vision"),
            can_switch_thinking="think" in template.lower() or not template,
            shares_context=count_in(told, "total_slots") in (0, _USUAL_SLOTS),
            size_bytes=count_in(entry, "meta", "size"),
        )

    def read(self, message: Json) -> Chunk:
        done, total = (count_in(message, "prompt_progress", key) for key in ("processed", "total"))
        return replace(super().read(message), progress=Progress(done, total) if total else None)

    def _sampling(self, asked: Asked) -> Json:
        sampling = asked.sampling
        sent = super()._sampling(asked) | bias_with_bans(sampling, never=False) | {"return_progress": True}
        sent["repeat_last_n"] = min(sampling.repetition_penalty_range or asked.n_ctx, asked.n_ctx)
        if sampling.dry_sequence_breakers:  # it refuses an empty list
            sent["dry_sequence_breakers"] = sampling.dry_sequence_breakers
        return sent

    def _limit(self, asked: Asked) -> int | None:
        return asked.sampling.max_new_tokens

    def _grammar(self, grammar: Grammar) -> Json:
        if grammar.kind == "gbnf":
            return {"grammar": grammar.source}
        return super()._grammar(grammar) | {"json_schema": json.loads(grammar.source)}  # for a raw text

    def _variables(self, variables: Mapping[str, Any]) -> Json:
        return {"chat_template_kwargs": variables} if variables else {}
