"""Extensions' routes in the API: under /extensions/NAME, and OpenAI's audio routes at their own paths."""

from collections.abc import Callable

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from plimsoll.access.gate import route_path
from plimsoll.api.bodies import JsonRoute
from plimsoll.api.errors import ApiError, error_response
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.routes import EXTENSIONS_ROUTE, ExtensionOff, ExtensionRoutes, RouteFailed

_AUDIO_PATHS = ("/v1/audio/speech", "/v1/audio/transcriptions")
_BUNDLED_FOR_AUDIO = "speech"


def add_extension_routes(api: FastAPI, extensions: Extensions) -> Callable[[], list[APIRoute]]:
    """Gives a function for the audio routes that are served at that moment."""
    routes = ExtensionRoutes(extensions, "routes", "an API route", _refuse, JsonRoute)
    api.mount(EXTENSIONS_ROUTE, routes)
    audio = _AudioRoutes(routes)
    for path in _AUDIO_PATHS:
        api.router.add_route(path, audio, methods=["POST"], include_in_schema=False)  # type: ignore[arg-type]
    return audio.current


class _AudioRoutes:
    """The first extension that declares one serves it."""

    def __init__(self, routes: ExtensionRoutes) -> None:
        self._routes = routes

    def current(self) -> list[APIRoute]:
        first = {route.path: route for _, route in reversed(self._routes.declared())}
        return [first[path] for path in _AUDIO_PATHS if path in first]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = await run_in_threadpool(self._routes.declared)
        names = (extension.name for extension, route in declared if route.path == route_path(scope))
        await self._routes.serve(next(names, _BUNDLED_FOR_AUDIO), scope, receive, send)


def _refuse(scope: Scope, error: Exception) -> Response:
    if isinstance(error, ExtensionOff):
        error = ApiError(str(error), 404, "extension_off")
    elif isinstance(error, RouteFailed):
        error = ApiError(str(error), 500)
    return error_response(scope, error)
