"""The API's application: its routes, and the checks around them."""

from collections.abc import Callable

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Scope

from plimsoll import __version__
from plimsoll.access.gate import Gate
from plimsoll.access.rules import Access
from plimsoll.api.bodies import JsonRoute
from plimsoll.api.description import describe
from plimsoll.api.errors import ApiError, error_response
from plimsoll.api.generator import Generator
from plimsoll.api.keys import DOCS_FILES, KeyRequired
from plimsoll.api.metrics import Counted, Metrics
from plimsoll.api.routes_anthropic import add_anthropic_routes
from plimsoll.api.routes_extensions import add_extension_routes
from plimsoll.api.routes_openai import add_openai_routes
from plimsoll.api.routes_textgen import add_textgen_routes
from plimsoll.api.wire import json_response
from plimsoll.app import App


def build_api(app: App, is_ready: Callable[[], bool], access: Access) -> FastAPI:
    api: FastAPI = FastAPIOffline(
        title="Plimsoll",
        version=__version__,
        redoc_url=None,
        static_url=DOCS_FILES,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": -1},
    )
    api.router.route_class = JsonRoute
    generator, metrics = Generator(app), Metrics(app)
    add_openai_routes(api, app, generator)
    add_anthropic_routes(api, generator)
    add_textgen_routes(api, app, generator, bool(access.admin_key))
    audio_routes = add_extension_routes(api, app.extensions)

    @api.get("/health", tags=["Server"], summary="200 once the model named at the start has loaded")
    async def health() -> Response:
        return json_response({"status": "ok"}) if is_ready() else json_response({"status": "loading"}, 503)

    @api.get("/metrics", tags=["Server"], summary="Figures for Prometheus", response_class=Response)
    def figures() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @api.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def root() -> Response:
        return RedirectResponse(f"{access.subpath}/docs")

    async def on_error(request: Request, error: Exception) -> Response:
        return error_response(request.scope, error)

    for kind in (ApiError, HTTPException, RequestValidationError):
        api.add_exception_handler(kind, on_error)
    describe(api, audio_routes, needs_key=bool(access.api_key or access.admin_key))
    # The last one added sees a request first.
    api.add_middleware(KeyRequired, access=access)
    api.add_middleware(Counted, host=app, metrics=metrics)
    if access.origins:
        api.add_middleware(
            CORSMiddleware,
            allow_origins=sorted(access.origins),
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
            allow_private_network=True,
        )
    api.add_middleware(Gate, access=access, refuse=_forbidden)
    return api


def _forbidden(scope: Scope, reason: str) -> Response:
    return error_response(scope, ApiError(reason, 403, "forbidden"))
