"""The API key and the admin key. They are checked before a body is read."""

import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from plimsoll.access.gate import route_path
from plimsoll.access.rules import Access
from plimsoll.api.errors import ApiError, error_response

DOCS_FILES = "/docs/files"
_OPEN = ("/", "/health", "/docs", "/openapi.json")
_ADMIN = (
    "/v1/internal/model/list",
    "/v1/internal/model/load",
    "/v1/internal/model/unload",
    "/v1/internal/lora/",
)


class KeyRequired:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        await (error_response(scope, refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> ApiError | None:
        path, access = route_path(scope), self._access
        if path in _OPEN or path.startswith(f"{DOCS_FILES}/"):
            return None
        flag, needed = ("--admin-key", access.admin_key) if path.startswith(_ADMIN) else ("", access.api_key)
        brought = _brought(Headers(scope=scope))
        if not needed or any(_same(key, known) for key in brought for known in (needed, access.admin_key)):
            return None
        return ApiError(
            f"The key is {'wrong' if brought else 'missing'}. Send the one that Plimsoll was given as "
            f"{flag if flag and needed != access.api_key else '--api-key'}, in `Authorization: Bearer KEY` "
            "or `x-api-key: KEY`.",
            401,
            "invalid_api_key",
            headers={"WWW-Authenticate": "Bearer"},
        )


def _brought(headers: Headers) -> list[str]:
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    keys = [bearer.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", "")]
    return [key for key in keys if key]


def _same(brought: str, known: str) -> bool:
    return hmac.compare_digest(brought.encode("latin-1"), known.encode(errors="surrogateescape"))
