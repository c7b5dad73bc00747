"""OpenAI's routes."""

from fastapi import FastAPI
from starlette.responses import Response

from plimsoll.api.call import Call, Served, Stream
from plimsoll.api.chat_reply import chat_frames, whole_chat
from plimsoll.api.chat_request import ChatRequest
from plimsoll.api.completions import CompletionRequest, completion_frames, whole_completion
from plimsoll.api.description import MAY_STREAM, example
from plimsoll.api.embeddings import EmbeddingRequest, embed
from plimsoll.api.generator import Generator
from plimsoll.api.model_list import all_models, one_model
from plimsoll.api.openai_shapes import failure_frame
from plimsoll.api.responses_reply import ResponseWriter
from plimsoll.api.responses_request import ResponsesRequest
from plimsoll.app import App


def add_openai_routes(api: FastAPI, app: App, generator: Generator) -> None:
    @api.post(
        "/v1/chat/completions",
        tags=["OpenAI"],
        summary="Reply to a conversation",
        responses=MAY_STREAM,
        openapi_extra=example(messages=[{"role": "user", "content": "Hello"}], max_tokens=64),
    )
    async def chat_completions(body: ChatRequest) -> Response:
        def work(call: Call) -> object:
            run = generator.chat(call, body, body.conversation(), body.n)
            if body.stream:
                return Stream(chat_frames(run, body.stream_options.include_usage), failure_frame)
            return whole_chat(run, body.logprobs or body.top_logprobs > 0)

        return Served(work)

    @api.post(
        "/v1/completions",
        tags=["OpenAI"],
        summary="Continue a text",
        responses=MAY_STREAM,
        openapi_extra=example(prompt="Once upon a time", max_tokens=64),
    )
    async def completions(body: CompletionRequest) -> Response:
        def work(call: Call) -> object:
            run, echoes = generator.complete(call, body)
            if body.stream:
                return Stream(
                    completion_frames(run, echoes, body.stream_options.include_usage), failure_frame
                )
            return whole_completion(run, echoes, body.logprobs is not None)

        return Served(work)

    @api.post(
        "/v1/responses",
        tags=["OpenAI"],
        summary="Reply to a conversation, storing nothing",
        responses=MAY_STREAM,
        openapi_extra=example(input="Hello", max_output_tokens=64),
    )
    async def responses(body: ResponsesRequest) -> Response:
        def work(call: Call) -> object:
            run = generator.chat(call, body, body.conversation())
            writer = ResponseWriter(run, body.echoed(), body.namespaced())
            return Stream(writer.frames(), writer.failure) if body.stream else writer.whole()

        return Served(work)

    @api.post(
        "/v1/embeddings", tags=["OpenAI"], summary="Embed texts", openapi_extra=example(input=["Hello"])
    )
    async def embeddings(body: EmbeddingRequest) -> Response:
        return Served(lambda call: embed(app, call, body))

    @api.get("/v1/models", tags=["OpenAI"], summary="List the models, the default one first")
    async def models() -> Response:
        return Served(lambda call: all_models(app))

    @api.get("/v1/models/{name:path}", tags=["OpenAI"], summary="Describe one model")
    async def model(name: str) -> Response:
        return Served(lambda call: one_model(app, name))
