"""Extensions' own routes, under /extensions/NAME. They come and go while the server runs."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.plugins.extension import Extension
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.faults import describe_fault, is_interruption

EXTENSIONS_ROUTE = "/extensions/{extension}"


class ExtensionOff(PlimsollError):
    pass


class RouteFailed(PlimsollError):
    """The extension has been switched off for it."""


class ExtensionRoutes:
    """Serves what `hook` adds. `place` names such a route in a fault; `refuse` answers an error."""

    def __init__(
        self,
        extensions: Extensions,
        hook: str,
        place: str,
        refuse: Callable[[Scope, Exception], Response],
        route_class: type[APIRoute] = APIRoute,
    ) -> None:
        self._extensions = extensions
        self._hook = hook
        self._place = place
        self._refuse = refuse
        self._route_class = route_class
        self._built: WeakKeyDictionary[Extension, tuple[APIRouter, FastAPI]] = WeakKeyDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.serve(scope["path_params"]["extension"], scope, receive, send)

    async def serve(self, name: str, scope: Scope, receive: Receive, send: Send) -> None:
        extension = self._extensions.named(name)
        if extension and extension not in self._built:
            await run_in_threadpool(self._build, extension)
        if not (extension and extension.is_running):
            absent = (
                f"The extension {name!r} is not on. "
                f"Switch it on on the Extensions tab, or start with --extensions {name}."
            )
            refusal = self._refuse(scope, ExtensionOff((extension and extension.problem) or absent))
            return await refusal(scope, receive, send)
        has_answered = False

        async def send_and_note(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            await self._built[extension][1](scope, receive, send_and_note)
        except BaseException as error:  # FastAPI has answered for an Exception, but not for a SystemExit
            if is_interruption(error):
                raise
            failure = self._switch_off(extension, error)
            if not has_answered:
                await self._refuse(scope, failure)(scope, receive, send)

    def declared(self) -> list[tuple[Extension, APIRoute]]:
        """In the extensions' order. It may run their hooks."""
        return [
            (extension, route)
            for extension in self._extensions.having(self._hook)
            for route in self._build(extension).routes
            if isinstance(route, APIRoute)
        ]

    def _build(self, extension: Extension) -> APIRouter:
        if extension in self._built:
            return self._built[extension][0]
        site = FastAPI(openapi_url=None, redirect_slashes=False)
        router = APIRouter(route_class=self._route_class)
        extension.call(self._hook, bool, router=router)
        site.include_router(router)

        async def on_refusal(request: Request, error: Exception) -> Response:
            has_left = isinstance(error, ClientDisconnect)
            return self._refuse(request.scope, Cancelled("The client left.") if has_left else error)

        async def on_fault(request: Request, error: Exception) -> Response:
            return self._refuse(request.scope, self._switch_off(extension, error))

        for kind in (PlimsollError, HTTPException, RequestValidationError, ClientDisconnect):
            site.add_exception_handler(kind, on_refusal)
        site.add_exception_handler(Exception, on_fault)
        self._built[extension] = router, site
        return router

    def _switch_off(self, extension: Extension, error: BaseException) -> RouteFailed:
        extension.fail(self._place, describe_fault(error, extension.found.folder))
        return RouteFailed(extension.problem or "It was switched off.")
