"""Extensions' own routes, under /extensions/NAME. They come and go while the API runs."""

from weakref import WeakKeyDictionary

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from plimsoll.api.bodies import JsonRoute
from plimsoll.api.errors import ApiError, error_response
from plimsoll.core.errors import PlimsollError
from plimsoll.plugins.extension import Extension
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.faults import describe_fault

EXTENSIONS_ROUTE = "/extensions/{extension}"


class ExtensionRoutes:
    def __init__(self, extensions: Extensions) -> None:
        self._extensions = extensions
        self._sites: WeakKeyDictionary[Extension, FastAPI] = WeakKeyDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = scope["path_params"]["extension"]
        extension = self._extensions.named(name)
        if extension and extension not in self._sites:
            self._sites[extension] = await run_in_threadpool(_site, extension)
        if not (extension and extension.is_running):
            absent = f"The extension {name!r} is not on. Switch it on on the page, or with --extensions."
            raise ApiError((extension and extension.problem) or absent, 404, "extension_off")
        try:
            await self._sites[extension](scope, receive, send)
        except Exception as error:  # the client has had its answer, or the start of one
            _switch_off(extension, error)


def _site(extension: Extension) -> FastAPI:
    site, router = FastAPI(openapi_url=None, redirect_slashes=False), APIRouter(route_class=JsonRoute)
    extension.call("routes", bool, router=router)
    site.include_router(router)

    async def on_refusal(request: Request, error: Exception) -> Response:
        return error_response(request.scope, error)

    async def on_fault(request: Request, error: Exception) -> Response:
        _switch_off(extension, error)
        return error_response(request.scope, ApiError(extension.problem or "It was switched off.", 500))

    for kind in (PlimsollError, HTTPException, RequestValidationError):
        site.add_exception_handler(kind, on_refusal)
    site.add_exception_handler(Exception, on_fault)
    return site


def _switch_off(extension: Extension, error: Exception) -> None:
    extension.fail("an API route", describe_fault(error, extension.found.folder))
