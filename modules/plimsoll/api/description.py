"""What the OpenAPI document says beyond the routes' own signatures."""

from collections.abc import Callable, Sequence
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from starlette.routing import BaseRoute

from plimsoll.api.wire import Json

_INTRODUCTION = (
    "Point an OpenAI client at `/v1`, or an Anthropic client at this server's root. Replies have the shapes "
    "of those protocols. Fields that Plimsoll does not know are passed over."
)
_ERROR = {
    "description": "What was wrong, and the way out",
    "content": {
        "application/json": {
            "schema": {
                "type": "object",
                "required": ["error"],
                "properties": {
                    "error": {
                        "type": "object",
                        "required": ["type", "message"],
                        "properties": {"type": {"type": "string"}, "message": {"type": "string"}},
                    }
                },
            }
        }
    },
}
MAY_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


def example(**body: object) -> Json:
    return {"requestBody": {"content": {"application/json": {"example": body}}}}


def describe(api: FastAPI, passing_routes: Callable[[], Sequence[BaseRoute]], *, needs_key: bool) -> None:
    """The document is made when first asked for, which keeps it out of the time to start."""
    api.description = _INTRODUCTION
    generate = api.openapi

    def document() -> Json:
        described = generate()
        if routes := passing_routes():
            described = _joined(described, get_openapi(title=api.title, version=api.version, routes=routes))
        for operations in described["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)
                operation["responses"]["default"] = _ERROR
        if needs_key:
            described["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            described["security"] = [{"key": []}]
        return described

    api.openapi = document  # type: ignore[method-assign]


def _joined(own: Json, other: Json) -> Json:
    """A copy, since FastAPI keeps its own, and extensions' routes come and go."""
    schemas = other.get("components", {}).get("schemas", {}) | own["components"]["schemas"]
    return own | {
        "paths": own["paths"] | other["paths"],
        "components": own["components"] | {"schemas": schemas},
    }
