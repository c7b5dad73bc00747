"""Every failure as a status and a body in the shape of the protocol that was spoken."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Scope

from plimsoll.access.gate import route_path
from plimsoll.api.wire import Json, json_response
from plimsoll.core.errors import (
    Cancelled,
    ContextOverflow,
    InputTooLong,
    ModelsBusy,
    NoModel,
    PlimsollError,
    QueueFull,
    UnknownModel,
)

_log = logging.getLogger(__name__)
_RETRY_SECONDS = "2"
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_ANTHROPIC_TYPES = _OPENAI_TYPES | {404: "not_found_error", 413: "request_too_large"}


class ApiError(PlimsollError):
    def __init__(
        self,
        message: str,
        status: int = 400,
        code: str | None = None,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param
        self.headers = headers

    def openai(self) -> Json:
        kind = _OPENAI_TYPES.get(
            self.status, "server_error" if self.status >= 500 else "invalid_request_error"
        )
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    def anthropic(self) -> Json:
        kind = _ANTHROPIC_TYPES.get(
            self.status, "api_error" if self.status >= 500 else "invalid_request_error"
        )
        message = str(self)
        # Anthropic's clients shorten the conversation when they see these words with the two figures.
        if isinstance(cause := self.__cause__, ContextOverflow):
            figures = f"{cause.prompt_tokens} tokens > {cause.n_ctx - 1} maximum"
            message = f"prompt is too long: {figures}. {message} ({self.code})"
        return {"type": "error", "error": {"type": kind, "message": message}}


def error_response(scope: Scope, error: Exception) -> Response:
    problem = as_api_error(error)
    if visit := scope.get("visit"):
        visit.problem = str(problem)
    body = problem.anthropic() if route_path(scope).startswith("/v1/messages") else problem.openai()
    return json_response(body, problem.status, problem.headers)


def as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    problem = _translated(error)
    problem.__cause__ = error
    return problem


def _translated(error: Exception) -> ApiError:
    match error:
        case ContextOverflow(prompt_tokens=tokens, n_ctx=n_ctx):
            # Worded so that clients which look for OpenAI's figures find them.
            return ApiError(
                f"This model's maximum context length is {n_ctx} tokens, but the prompt has {tokens} tokens. "
                "Shorten it, or load the model with a larger context (--n-ctx).",
                code="context_length_exceeded",
            )
        case QueueFull():
            return ApiError(str(error), 429, "queue_full", headers={"Retry-After": _RETRY_SECONDS})
        case InputTooLong():
            return ApiError(str(error), code="context_length_exceeded", param="input")
        case ModelsBusy():
            return ApiError(str(error), 503, "models_busy", headers={"Retry-After": _RETRY_SECONDS})
        case NoModel() | UnknownModel():
            return ApiError(
                f"{error} /v1/models lists the names that can be used.", 404, "model_not_found", "model"
            )
        case Cancelled():
            return ApiError(str(error), 499, "cancelled")
        case PlimsollError():
            return ApiError(str(error))
        case RequestValidationError():
            return _invalid(error.errors())
        case HTTPException(__cause__=ApiError() as cause):  # FastAPI wraps what reading a body raises
            return cause
        case HTTPException(status_code=status):
            message = f"{error.detail}. /docs lists the routes, most of which begin with /v1."
            return ApiError(message, status, headers=error.headers)
    _log.error("An API request failed.", exc_info=error)
    return ApiError(f"Plimsoll failed with {type(error).__name__}. Its terminal has the details.", 500)


def _invalid(faults: Sequence[Any]) -> ApiError:
    # Of the forms that a field may take, the one that matched deepest is the one that was meant.
    fault = max(faults, key=lambda fault: len(fault["loc"]))
    names = [str(name) for name in fault["loc"][1:] if "[" not in str(name) and name != "str"]
    place = ".".join(names)
    reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return ApiError(f"{place or 'The request body'}: {reason}.", param=place or None)
