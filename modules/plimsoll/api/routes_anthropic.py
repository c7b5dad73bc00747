"""Anthropic's routes."""

from fastapi import FastAPI
from starlette.responses import Response

from plimsoll.api.anthropic_reply import PING, message_failure, message_frames, whole_message
from plimsoll.api.anthropic_request import MessagesRequest
from plimsoll.api.call import Call, Served, Stream
from plimsoll.api.description import MAY_STREAM, example
from plimsoll.api.generator import Generator

_HELLO = [{"role": "user", "content": "Hello"}]


def add_anthropic_routes(api: FastAPI, generator: Generator) -> None:
    @api.post(
        "/v1/messages",
        tags=["Anthropic"],
        summary="Reply to a conversation",
        responses=MAY_STREAM,
        openapi_extra=example(messages=_HELLO, max_tokens=64),
    )
    async def messages(body: MessagesRequest) -> Response:
        def work(call: Call) -> object:
            run = generator.chat(call, body, body.conversation())
            return Stream(message_frames(run), message_failure, PING) if body.stream else whole_message(run)

        return Served(work)

    @api.post(
        "/v1/messages/count_tokens",
        tags=["Anthropic"],
        summary="Count a conversation's tokens",
        openapi_extra=example(messages=_HELLO),
    )
    async def count_tokens(body: MessagesRequest) -> Response:
        def work(call: Call) -> object:
            lease = generator.lease(call, body.model, wake=False)
            draft = generator.draft_chat(call, lease, body, body.conversation())
            return {"input_tokens": len(draft.tokens)}

        return Served(work)
