"""Reading a request's body: bounded in size and depth, and JSON however labelled, unless a form is due."""

import json
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, NoReturn

from fastapi.params import Form
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response

from plimsoll.api.errors import ApiError
from plimsoll.core.text import whole_characters
from plimsoll.core.units import MIB, format_bytes

LARGEST_BODY_BYTES = 32 * MIB
DEEPEST_NESTING = 100
_SMALL_BODY_BYTES = 64 * 1024  # parsed sooner than a thread could be asked to


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"  # as `curl -d` does not
            return await handle(_JsonRequest(request.scope, request.receive))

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
    async def json(self) -> Any:
        body = await self.body()
        return _parse(body) if len(body) < _SMALL_BODY_BYTES else await run_in_threadpool(_parse, body)


def _check_size(size: int) -> None:
    if size > LARGEST_BODY_BYTES:
        message = (
            f"The request is larger than the limit of {format_bytes(LARGEST_BODY_BYTES)}. Send less at once."
        )
        raise ApiError(message, 413, "request_too_large")


def _parse(body: bytes) -> Any:
    try:
        return _tidied(json.loads(body, parse_constant=_no_number, parse_float=_finite), DEEPEST_NESTING)
    except RecursionError:
        raise ApiError(f"The request nests more than {DEEPEST_NESTING} levels deep. Flatten it.") from None
    except ValueError as error:
        raise ApiError(f"The request body is not JSON in UTF-8: {error}.") from None


def _no_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number that JSON allows")


def _finite(digits: str) -> float:
    return number if abs(number := float(digits)) != float("inf") else _no_number(digits)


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
