"""The server's side of the Batch panel: what it shows, its Run button and its download."""

import base64
import contextlib
from typing import Any
from urllib.parse import quote

from starlette.responses import PlainTextResponse, Response

from plimsoll.batches.service import OUTPUT_FORMATS, Batches
from plimsoll.batches.upload import LARGEST_UPLOAD_BYTES, received
from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation
from plimsoll.options.batch import BatchOptions

RESULTS_ROUTE = "/batch/results"


def describe_batch(batches: Batches) -> dict[str, Any]:
    view = batches.view()
    has_rows = False
    with contextlib.suppress(OSError):
        has_rows = bool(view.output and view.output.stat().st_size)
    return {
        "form": _form(),
        "name": view.name,
        "running": view.running,
        "stage": view.stage and {"label": view.stage.label, "fraction": view.stage.fraction},
        "results": RESULTS_ROUTE if has_rows else None,
        "summary": view.summary,
        "error": view.error,
        "notes": view.notes,
    }


def _form() -> dict[str, Any]:
    return {
        "command": Installation.locate().command("batch"),
        "largestBytes": LARGEST_UPLOAD_BYTES,
        "formats": OUTPUT_FORMATS,
        "options": [
            {
                "name": option.name,
                "label": option.about.label,
                "help": option.about.help,
                "default": option.default,
                "numeric": option.kind is int,
            }
            for option in BatchOptions.declared().values()
        ],
    }


def run_batch(batches: Batches, name: str, content: str, output_format: str, options: dict[str, Any]) -> None:
    """`content` is the file's bytes in base64, so that its encoding is judged as on the command line."""
    try:
        data = base64.b64decode(content, validate=True)
    except ValueError:
        raise PlimsollError(f"{name} did not arrive whole. Choose it again.") from None
    with received(name, data) as source:
        batches.start(source, output_format, BatchOptions().updated(options))


def download_results(batches: Batches) -> Response:
    """The request names no file, so it can reach none but the newest batch's."""
    if output := batches.view().output:
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(output.name, safe='')}",
            "Cache-Control": "no-store",
        }
        with contextlib.suppress(OSError):
            # Read at once, since a running batch would outgrow a length that was sent ahead.
            return Response(output.read_bytes(), headers=headers, media_type="application/octet-stream")
    return PlainTextResponse("There are no results to download. Run a batch first.", 404)
