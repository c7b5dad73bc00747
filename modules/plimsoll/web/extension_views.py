"""Extensions' tabs and panels, with a guard around building them and around their listeners."""

import functools
import json
from collections.abc import Callable
from html import escape
from typing import Any, Literal
from weakref import WeakKeyDictionary

import gradio as gr
from gradio.block_function import BlockFunction
from gradio.context import LocalContext

from plimsoll.core.errors import PlimsollError
from plimsoll.extension.values import View
from plimsoll.plugins.extension import Extension
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.faults import describe_fault, is_interruption
from plimsoll.web.parts import imported, text


def style_class(extension: Extension) -> str:
    """By which the page hides what belongs to one that has failed."""
    return f"extension-{extension.name.encode(errors='surrogateescape').hex()}"


class ExtensionViews:
    def __init__(self, extensions: Extensions, page: gr.Blocks) -> None:
        self._views = extensions.gather("views", View)
        self._page = page
        self._owners: WeakKeyDictionary[BlockFunction, Extension] = WeakKeyDictionary()
        self._makers: dict[int, Extension] = {}  # by the ids of their blocks
        self._process: Callable[..., Any] = page.process_api
        if self._views:
            page.process_api = self._guarded  # type: ignore[method-assign]

    @property
    def are_whole(self) -> bool:
        return all(extension.is_running for extension, _ in self._views)

    def add(self, place: Literal["tab", "panel"]) -> None:
        for number, (extension, view) in enumerate(self._views):
            if extension.is_running and (view.place == "tab") == (place == "tab"):
                before, blocks_before = set(self._page.fns), set(self._page.blocks)
                with extension.guard("its UI"):
                    self._build(view, f"{style_class(extension)}-{number}")
                for listener in self._page.fns.keys() - before:
                    self._adopt(self._page.fns[listener], extension)
                self._makers |= dict.fromkeys(self._page.blocks.keys() - blocks_before, extension)

    def adopt_computed_values(self) -> None:
        """Gradio makes the listeners for values that are functions only once the page is whole."""
        for block, extension in self._makers.items():
            if event := getattr(self._page.blocks.get(block), "load_event", None):
                self._adopt(self._page.fns[event["id"]], extension)

    def _adopt(self, listener: BlockFunction, extension: Extension) -> None:
        listener.api_visibility = "private"
        self._owners[listener] = extension
        if isinstance(listener.js, str):
            listener.js = _compiled_late(extension, listener.js)
        if (part := listener.renderable) and (draw := listener.fn):

            @functools.wraps(draw)
            def draw_and_adopt(*values: Any, **named: Any) -> None:
                """Each run of a `gr.render` makes new listeners, which belong to one visitor's page."""
                draw(*values, **named)
                visitors_page = LocalContext.blocks_config.get()
                for made in list(visitors_page.fns.values()) if visitors_page else ():
                    if made.rendered_in is part and made not in self._owners:
                        self._adopt(made, extension)

            listener.fn = draw_and_adopt

    def _build(self, view: View, element_id: str) -> None:
        if view.place == "tab":
            with gr.Tab(view.title, elem_id=element_id), gr.Column(elem_classes="extension-view"):
                view.build()
        else:
            with gr.Column(elem_id=element_id, elem_classes=["card", "extension-view"]):
                text(view.title, "h2")
                view.build()

    async def _guarded(self, block_fn: Any, *arguments: Any, **named: Any) -> Any:
        extension = self._owners.get(self._page.fns[block_fn] if isinstance(block_fn, int) else block_fn)
        if extension and not extension.is_running:
            raise _shown(extension.problem or f"The extension {extension.name} is switched off.")
        try:
            return await self._process(block_fn, *arguments, **named)
        except (gr.Error, StopAsyncIteration):
            raise
        except BaseException as error:
            if not extension or is_interruption(error):
                raise
            if not isinstance(error, PlimsollError):
                extension.fail("its UI", describe_fault(error, extension.found.folder))
            raise _shown(extension.problem or str(error)) from None


def _compiled_late(extension: Extension, script: str) -> str:
    """Gradio compiles all listeners' scripts as it starts, and one syntax error leaves the page blank."""
    run = f"js => js.runListener({json.dumps(extension.name)}, {json.dumps(script)}, values)"
    return f"(...values) => {imported('extension-effects')}.then({run})"


def _shown(message: str) -> gr.Error:
    return gr.Error(escape(message), print_exception=False)
