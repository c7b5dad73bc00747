"""What OpenAI's routes have in common."""

import json
import math
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from plimsoll.api.errors import ApiError
from plimsoll.api.fields import MOST_REPLIES, Body, Generating
from plimsoll.api.run import Reply, Run
from plimsoll.api.wire import Json, frame, new_id
from plimsoll.core.events import TokenLogprob
from plimsoll.core.reply_form import Grammar

_IMPOSSIBLE = -9999.0  # OpenAI's figure for it, since JSON has no infinity


class SchemaHolder(Body):
    json_schema: dict[str, Any] | None = Field(None, alias="schema")


class Format(Body):
    """Chat completions nest the schema, and responses do not."""

    type: Literal["text", "json_object", "json_schema"] = "text"
    flat: dict[str, Any] | None = Field(None, alias="schema")
    json_schema: SchemaHolder = SchemaHolder.model_validate({})

    def grammar(self) -> Grammar | None:
        if self.type == "text":
            return None
        schema = self.flat if self.json_schema.json_schema is None else self.json_schema.json_schema
        if schema is None and self.type == "json_schema":
            raise ApiError("A format of type json_schema needs a `schema`.", param="response_format")
        return Grammar("json_schema", json.dumps({"type": "object"} if schema is None else schema))


class StreamOptions(Body):
    include_usage: bool = False


class Completing(Generating):
    n: int = Field(1, ge=1, le=MOST_REPLIES, description="How many replies each prompt gets.")
    stream_options: StreamOptions = StreamOptions()
    response_format: Format = Format.model_validate({})


def envelope(run: Run, kind: str, prefix: str) -> Json:
    return {"id": new_id(prefix), "object": kind, "created": run.created, "model": run.model}


def usage(run: Run) -> Json:
    totals = run.totals
    return {
        "prompt_tokens": totals.prompt,
        "completion_tokens": totals.reply,
        "total_tokens": totals.prompt + totals.reply,
        "prompt_tokens_details": {"cached_tokens": totals.cached},
    }


def notices(run: Run) -> Json:
    return {"notices": run.notices} if run.notices else {}


def finish_reason(reply: Reply) -> str:
    return "length" if reply.cut_short else "tool_calls" if reply.calls else "stop"


def token_logprobs(logprobs: Sequence[TokenLogprob]) -> list[Json]:
    return [_token(one) | {"top_logprobs": [_token(other) for other in one.alternatives]} for one in logprobs]


def finite(logprob: float) -> float:
    return logprob if math.isfinite(logprob) else _IMPOSSIBLE


def failure_frame(problem: ApiError) -> str:
    return frame(problem.openai())


def _token(one: TokenLogprob) -> Json:
    return {
        "token": one.piece.decode(errors="replace"),
        "logprob": finite(one.logprob),
        "bytes": list(one.piece),
    }
