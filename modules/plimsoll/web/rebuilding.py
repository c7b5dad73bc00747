"""Gradio's half of the page, built anew when the extensions with a tab or a panel have changed."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.routing import Mount
from starlette.types import Receive, Scope, Send

from plimsoll.access.gate import route_path


class Rebuilding:
    """`mount` puts a new Gradio on a site. Logins carry over, and so does the model."""

    def __init__(self, first: Any, mount: Callable[[FastAPI], None], edition: Callable[[], int]) -> None:
        self._gradio = first
        self._mount = mount
        self._edition = edition
        self._built = edition()
        self._building = asyncio.Lock()
        self._life: asyncio.Task[None] | None = None  # of the first, the server holds it

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if route_path(scope) in ("", "/"):
            async with self._building:
                if (edition := self._edition()) != self._built:
                    await self._replace()
                    self._built = edition
        await self._gradio(scope, receive, send)

    async def _replace(self) -> None:
        site, started = FastAPI(openapi_url=None), asyncio.Event()
        await run_in_threadpool(self._mount, site)
        mount, old = site.routes[-1], self._gradio
        assert isinstance(mount, Mount)
        new: Any = mount.app
        new.tokens, new.cookie_id = old.tokens, old.cookie_id

        async def live() -> None:
            try:
                async with site.router.lifespan_context(site):
                    started.set()
                    await asyncio.Future()
            finally:
                started.set()

        earlier, self._life = self._life, asyncio.create_task(live())
        await started.wait()
        self._gradio = new
        old.get_blocks()._queue.close()
        if earlier:
            earlier.cancel()
