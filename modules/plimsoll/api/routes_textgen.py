"""The routes that clients of text-generation-webui use."""

import math
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from pydantic import Field, StrictInt
from starlette.responses import Response

from plimsoll.api.call import Call, Served
from plimsoll.api.chat_request import ChatRequest
from plimsoll.api.completions import token_name
from plimsoll.api.description import example
from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Body, Generating
from plimsoll.api.generator import Generator
from plimsoll.api.loading import LoadRequest, LoraRequest, load_model, set_adapters
from plimsoll.api.wire import Json, json_response
from plimsoll.app import App
from plimsoll.core.prompt import Prompt
from plimsoll.engine.next_tokens import read_survey, survey_request
from plimsoll.engine.remote.tokens import Counted

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class TextBody(Body):
    text: str
    model: str | None = None


class TokensBody(Body):
    tokens: list[StrictInt]
    model: str | None = None


class LogitsRequest(Generating):
    prompt: str
    use_samplers: bool = False
    top_logits: int = Field(50, ge=1)


def add_textgen_routes(api: FastAPI, app: App, generator: Generator, has_admin_key: bool) -> None:
    def get(path: str, summary: str) -> _Decorator:
        return api.get(f"/v1/internal/{path}", tags=["text-generation-webui"], summary=summary)

    def post(path: str, summary: str, **body: object) -> _Decorator:
        extra = example(**body) if body else None
        return api.post(
            f"/v1/internal/{path}", tags=["text-generation-webui"], summary=summary, openapi_extra=extra
        )

    def tokens_of(call: Call, body: TextBody) -> list[int]:
        return generator.lease(call, body.model, wake=False).backend.encode(Prompt(body.text))

    @get("health", "Whether the server answers")
    async def internal_health() -> Response:
        return json_response({"status": "ok"})

    @post("encode", "Turn text into token ids", text="Hello")
    async def encode(body: TextBody) -> Response:
        def work(call: Call) -> Json:
            if isinstance(tokens := tokens_of(call, body), Counted):
                raise ApiError("A remote model's token ids are not known here. Use token-count.")
            return {"tokens": tokens, "length": len(tokens)}

        return Served(work)

    @post("token-count", "Count a text's tokens", text="Hello")
    async def token_count(body: TextBody) -> Response:
        return Served(lambda call: {"length": len(tokens_of(call, body))})

    @post("decode", "Turn token ids into text", tokens=[100, 200])
    async def decode(body: TokensBody) -> Response:
        return Served(
            lambda call: {"text": generator.lease(call, body.model, wake=False).backend.decode(body.tokens)}
        )

    @post(
        "chat-prompt", "The prompt that a chat request makes", messages=[{"role": "user", "content": "Hello"}]
    )
    async def chat_prompt(body: ChatRequest) -> Response:
        def work(call: Call) -> Json:
            lease = generator.lease(call, body.model, wake=False)
            prompt = generator.draft_chat(call, lease, body, body.conversation()).request.prompt
            assert isinstance(prompt, Prompt)
            return {"prompt": prompt.text}

        return Served(work)

    @post("logits", "The likeliest next tokens, with their probabilities", prompt="The sky is", top_logits=5)
    async def logits(body: LogitsRequest) -> Response:
        return Served(lambda call: _next_tokens(generator, call, body))

    @post("stop-generation", "End every reply of the API's with what it has")
    def stop_generation() -> Response:
        generator.stop_all()
        return json_response("OK")

    @get("model/info", "The loaded model")
    def model_info() -> Response:
        model = status.model if (status := app.models.default_status()) else None
        name, loader = (model.facts.name, model.loader) if model else ("None", None)
        adapters = [adapter.name for adapter in model.facts.adapters] if model else []
        return json_response({"model_name": name, "lora_names": adapters, "loader": loader})

    @get("model/list", "The language models that can be loaded (admin key)")
    async def model_list() -> Response:
        return Served(lambda call: {"model_names": [facts.name for facts in app.catalog.list()]})

    @post("model/load", "Load a model, for the page too (admin key)")
    async def model_load(body: LoadRequest) -> Response:
        return Served(lambda call: load_model(app, call, body, has_admin_key))

    @post("model/unload", "Unload every model (admin key)")
    def model_unload() -> Response:
        app.models.unload_all()
        return json_response("OK")

    @get("lora/list", "The adapters that can be loaded (admin key)")
    async def lora_list() -> Response:
        return Served(lambda call: {"lora_names": app.adapters.names()})

    @post("lora/load", "Reload the model with these adapters (admin key)")
    async def lora_load(body: LoraRequest) -> Response:
        return Served(lambda call: set_adapters(app, call, body.lora_names))

    @post("lora/unload", "Reload the model without adapters (admin key)")
    async def lora_unload() -> Response:
        return Served(lambda call: set_adapters(app, call, []))


def _next_tokens(generator: Generator, call: Call, body: LogitsRequest) -> dict[str, float]:
    lease = generator.lease(call, body.model)
    tokens = lease.backend.encode(Prompt(body.prompt))
    sampling = generator.sampling(call, lease, body) if body.use_samplers else None
    lease.ensure_context(len(tokens), 1)
    call.own(job := lease.backend.submit(survey_request(tokens, body.top_logits, sampling)))
    odds: dict[str, float] = {}
    for token in read_survey(job):
        name = token_name(token.piece)
        odds[name] = odds.get(name, 0.0) + math.exp(token.logprob)
    return odds
