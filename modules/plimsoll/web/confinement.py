"""Undoes the defaults of Gradio's that would open more of this computer than the page needs."""

import os
import shutil
import tempfile
import weakref
from typing import Any

import gradio as gr
from gradio_client.utils import is_file_obj, is_http_url_like, traverse  # type: ignore[import-untyped]


def use_own_temporary_folder(owner: object) -> None:
    """It goes with `owner`. Gradio's own is shared by all programs and users, served, and never emptied."""
    folder = os.path.realpath(tempfile.mkdtemp(prefix="plimsoll-page-"))
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    os.environ["GRADIO_TEMP_DIR"] = folder


def keep_listeners_private(page: gr.Blocks) -> None:
    """Gradio adds one of its own, public and queued, for each component whose value is a function."""
    for listener in page.fns.values():
        listener.api_visibility = "private"
    for block in page.blocks.values():
        if event := getattr(block, "load_event", None):
            page.fns[event["id"]].queue = False  # the queue would hold a connection as the page starts


def confine(page: gr.Blocks) -> None:
    """Once it is mounted, which reads variables that were set for other Gradio programs."""
    page.allowed_paths, page.vibe_mode = [], False
    preprocess = page.preprocess_data

    async def without_fetching(block_fn: Any, inputs: list[Any], *arguments: Any, **named: Any) -> Any:
        traverse(inputs, _refuse_address, is_file_obj)
        return await preprocess(block_fn, inputs, *arguments, **named)

    page.preprocess_data = without_fetching  # type: ignore[method-assign]


def _refuse_address(file: dict[str, Any]) -> None:
    """Gradio would download any input that has the shape of a file, whatever its component."""
    if is_http_url_like(file["path"]):
        raise gr.Error("Plimsoll does not fetch other addresses for the page.", print_exception=False)
