"""The web application: the health check, the socket, our static files and Gradio."""

from collections.abc import Callable
from functools import partial

import gradio as gr
from fastapi import FastAPI, Request, WebSocket
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from plimsoll.access.gate import Gate
from plimsoll.access.rules import LOOPBACK_ONLY, Access
from plimsoll.app import App
from plimsoll.chats.setup import PICTURES_ROUTE
from plimsoll.web.api_pointer import point_to_the_api
from plimsoll.web.batch import RESULTS_ROUTE, download_results
from plimsoll.web.chat_import import IMPORT_ROUTE, import_chats
from plimsoll.web.confinement import confine, use_own_temporary_folder
from plimsoll.web.documents import UPLOAD_ROUTE, receive_document
from plimsoll.web.extension_routes import add_page_routes
from plimsoll.web.guard import LoginRequired, NothingFromOutside
from plimsoll.web.live.connection import Connection
from plimsoll.web.page import build_page
from plimsoll.web.parts import STATIC_FOLDER, STATIC_ROUTE, head
from plimsoll.web.pictures import SENT_ROUTE, UNSENT_ROUTE, send_chat_picture, send_picture
from plimsoll.web.rebuilding import Rebuilding
from plimsoll.web.theme import build_theme


def build_site(app: App, is_ready: Callable[[], bool], access: Access = LOOPBACK_ONLY) -> FastAPI:
    site = FastAPI(openapi_url=None)

    @site.get("/health")
    async def health() -> Response:
        if is_ready():
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "loading"}, 503)

    @site.api_route("/v1/{_:path}", methods=["GET", "POST"])
    async def wrong_port() -> Response:
        return point_to_the_api(app.traffic)

    @site.get(RESULTS_ROUTE)
    def batch_results() -> Response:
        return download_results(app.batches)

    @site.post(IMPORT_ROUTE)
    async def chat_import(request: Request) -> Response:
        return await import_chats(app.chats, request)

    @site.get(PICTURES_ROUTE + "/{folder}/{name}")
    def picture(folder: str, name: str) -> Response:
        return send_picture(app.library, folder, name)

    @site.get(SENT_ROUTE)
    def sent_picture(chat: str, key: str, small: bool = False) -> Response:
        return send_chat_picture(app.chats, chat, key, small)

    @site.get(UNSENT_ROUTE)
    def unsent_picture(ticket: str, small: bool = False) -> Response:
        return send_chat_picture(app.chats, None, ticket, small)

    @site.post(UPLOAD_ROUTE)
    async def document_upload(request: Request) -> Response:
        return await receive_document(app.attachments.tray, app.chats.unsent_pictures, request)

    @site.websocket("/live")
    async def live(socket: WebSocket) -> None:
        await Connection(app, socket).serve()

    add_page_routes(site, app.extensions)
    site.mount(STATIC_ROUTE, _RevalidatedFiles(directory=STATIC_FOLDER))
    use_own_temporary_folder(site)
    mount_page = partial(_mount_page, app, access)
    mount_page(site)
    *ours, gradio = site.routes
    assert isinstance(gradio, Mount)
    if access.logins:
        private = [route for route in ours if getattr(route, "path", None) not in ("/health", STATIC_ROUTE)]
        site.add_middleware(LoginRequired, routes=private, gradio=gradio.app)
    gradio.app = Rebuilding(gradio.app, mount_page, lambda: app.extensions.page_edition)
    site.add_middleware(NothingFromOutside)
    site.add_middleware(Gate, access=access)
    return site


def _mount_page(app: App, access: Access, site: FastAPI) -> None:
    page = build_page(app)
    gr.mount_gradio_app(
        site,
        page,
        "/",
        server_name="127.0.0.1",
        theme=build_theme(),
        head=head(access.subpath),
        auth=list(access.logins) or None,
        root_path=access.subpath,  # None would leave it to GRADIO_ROOT_PATH
        favicon_path=str(STATIC_FOLDER / "mark.svg"),
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
        max_file_size="1mb",
        # FastAPI's reference pages load their scripts from outside.
        app_kwargs={"openapi_url": None},
    )
    confine(page)
    # Gradio would look at its empty queue a thousand times a second. This is its own pace on Windows.
    page._queue.sleep_when_free, page._queue.progress_update_sleep_when_free = 0.05, 0.1


class _RevalidatedFiles(StaticFiles):
    """Otherwise a browser would go on using the old scripts after an upgrade."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response
