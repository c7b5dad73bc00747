"""The reply of /v1/models, which has OpenAI's fields and Anthropic's."""

import contextlib
from datetime import UTC, datetime

from plimsoll.api.errors import ApiError
from plimsoll.api.wire import Json
from plimsoll.app import App
from plimsoll.engine.listing import Listing


def all_models(app: App) -> Json:
    models = [_described(listing) for listing in app.models.listing()]
    ends = {"first_id": models[0]["id"], "last_id": models[-1]["id"]} if models else {}
    return {"object": "list", "data": models, "has_more": False, "first_id": None, "last_id": None} | ends


def one_model(app: App, name: str) -> Json:
    for listing in app.models.listing():
        if listing.name == name:
            return _described(listing)
    raise ApiError(f"There is no model {name}. /v1/models lists those there are.", 404, "model_not_found")


def _described(listing: Listing) -> Json:
    created = 0
    with contextlib.suppress(OSError):
        created = int(listing.facts.path.stat().st_mtime)
    return {
        "id": listing.name,
        "object": "model",
        "created": created,
        "owned_by": "plimsoll",
        "type": "model",
        "display_name": listing.name,
        "created_at": datetime.fromtimestamp(created, UTC).isoformat(),
        "kind": listing.kind,
        "loaded": listing.loaded,
        "n_ctx": listing.n_ctx,
        "context_length": listing.longest_context,
    }
