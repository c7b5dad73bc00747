"""Reading a request's body: bounded in size and depth, and JSON however labelled, unless a form is due."""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

import pydantic
from fastapi.exceptions import RequestValidationError
from fastapi.params import Form
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from plimsoll.api.errors import ApiError, as_api_error
from plimsoll.api.fields import Body
from plimsoll.core.long_json import parse_json
from plimsoll.core.text import whole_characters
from plimsoll.core.units import MIB, format_bytes

LARGEST_BODY_BYTES = 32 * MIB
DEEPEST_NESTING = 100
_SMALL_BODY_BYTES = 64 * 1024  # parsed sooner than a thread could be asked to


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        declared = self.body_field and self.body_field.field_info.annotation
        model = declared if isinstance(declared, type) and issubclass(declared, Body) else None

        async def handle_as_json(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"  # as `curl -d` does not
            return await handle(_JsonRequest(request.scope, request.receive, model))

        async def handle_as_form(request: Request) -> Response:
            return await handle(_BoundedRequest(request.scope, request.receive))

        takes_form = self.body_field and isinstance(self.body_field.field_info, Form)
        return handle_as_form if takes_form else handle_as_json


class _BoundedRequest(Request):
    async def stream(self) -> AsyncGenerator[bytes, None]:
        _check_size(int(self.headers.get("content-length", 0)))
        received = 0
        async for chunk in super().stream():
            _check_size(received := received + len(chunk))
            yield chunk


class _JsonRequest(_BoundedRequest):
    def __init__(self, scope: Scope, receive: Receive, model: type[Body] | None) -> None:
        super().__init__(scope, receive)
        self._model = model

    async def json(self) -> Any:
        body = await self.body()
        return _parse(body) if len(body) < _SMALL_BODY_BYTES else await run_in_threadpool(self._checked, body)

    def _checked(self, body: bytes) -> Any:
        """FastAPI would check the fields on the event loop. It takes a finished model as it is."""
        value = _parse(body)
        try:
            return self._model.model_validate(value) if self._model else value
        except pydantic.ValidationError as error:
            faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors(include_url=False)]
            raise as_api_error(RequestValidationError(faults)) from None


def _check_size(size: int) -> None:
    if size > LARGEST_BODY_BYTES:
        message = (
            f"The request is larger than the limit of {format_bytes(LARGEST_BODY_BYTES)}. Send less at once."
        )
        raise ApiError(message, 413, "request_too_large")


def _parse(body: bytes) -> Any:
    try:
        return _tidied(parse_json(body), DEEPEST_NESTING)
    except RecursionError:
        raise ApiError(f"The request nests more than {DEEPEST_NESTING} levels deep. Flatten it.") from None
    except ValueError as error:
        raise ApiError(f"The request body is not JSON in UTF-8: {error}.") from None


def _tidied(value: Any, depth_left: int) -> Any:
    if isinstance(value, str):
        return whole_characters(value)
    if not isinstance(value, dict | list):
        return value
    if not depth_left:
        raise RecursionError
    if isinstance(value, list):
        return [_tidied(item, depth_left - 1) for item in value]
    return {_tidied(key, 0): _tidied(item, depth_left - 1) for key, item in value.items()}
