"""The hub's and the network's faults, as causes with a way out. For child processes only."""

import contextlib
import json
from collections.abc import Callable, Iterator

import httpx2
from huggingface_hub import constants, errors

from plimsoll.catalog.hub.files import Gated, NotOffered
from plimsoll.catalog.hub.hub_id import HubId
from plimsoll.core.errors import PlimsollError

_SIGN_IN = "set HF_TOKEN to an access token, run `hf auth login`, or save a token on the Model tab"


@contextlib.contextmanager
def explained(subject: str, refusal: Callable[[httpx2.Response], PlimsollError | None]) -> Iterator[None]:
    """`subject` completes "Could not reach the hub for ..."."""
    try:
        yield
    except errors.OfflineModeIsEnabled:
        raise PlimsollError(
            f"The hub is not asked for {subject} while HF_HUB_OFFLINE is set. Unset it."
        ) from None
    except errors.OIDCError:
        raise PlimsollError(
            "The sign-in that HF_OIDC_RESOURCE asks for failed. Unset it, or save a token on the Model tab."
        ) from None
    except errors.HFValidationError:
        raise PlimsollError(
            f"“{subject}” is not a possible name for a repository. Check the spelling."
        ) from None
    except (errors.HfHubHTTPError, httpx2.HTTPStatusError) as error:
        status = f"{error.response.status_code} {error.response.reason_phrase}"
        passing = PlimsollError(f"The hub answered {status} for {subject}. Try again later.")
        raise _limit_reached(error.response) or refusal(error.response) or passing from None
    except httpx2.LocalProtocolError:  # its message quotes the header that holds the token
        raise PlimsollError("The access token has a character that cannot be sent. Set it again.") from None
    except httpx2.HTTPError as error:
        raise PlimsollError(
            f"Could not reach {constants.ENDPOINT} for {subject} ({str(error) or type(error).__name__}). "
            "Check the connection and try again; a download goes on from where it stopped."
        ) from None


def explained_for(hub_id: HubId) -> contextlib.AbstractContextManager[None]:
    return explained(str(hub_id), lambda response: _refusal(hub_id, response))


@contextlib.contextmanager
def reading_an_answer() -> Iterator[None]:
    try:
        yield
    except (json.JSONDecodeError, UnicodeDecodeError, AttributeError, KeyError, TypeError):
        raise not_the_hub() from None


def not_the_hub() -> PlimsollError:
    return PlimsollError(
        f"The answer from {constants.ENDPOINT} is not one that the hub gives. "
        "Check whether a proxy or a network's sign-in page is in the way."
    )


def gated(hub_id: HubId) -> Gated:
    return Gated(
        f"{hub_id.repository} is gated. Accept its terms at {constants.ENDPOINT}/{hub_id.repository}, "
        f"then {_SIGN_IN}."
    )


def _limit_reached(response: httpx2.Response) -> PlimsollError | None:
    if response.headers.get("X-Error-Code") == "EgressLimitReached":
        return PlimsollError(
            "The hub's allowance for downloads is used up. Raise it in your account there, "
            "or try again in some days; a download goes on from where it stopped."
        )
    if response.status_code == 429:
        return PlimsollError(
            "The hub has had too many requests from here (429). Try again in some minutes. "
            f"It allows more to those who sign in: {_SIGN_IN}."
        )
    return None


def _refusal(hub_id: HubId, response: httpx2.Response) -> PlimsollError | None:
    status, code = response.status_code, response.headers.get("X-Error-Code")
    message = response.headers.get("X-Error-Message")
    if message == "Invalid credentials in Authorization header":
        return Gated(
            "The hub does not accept the access token, which may have expired or been revoked. "
            f"Make another at {constants.ENDPOINT}/settings/tokens, then {_SIGN_IN}."
        )
    if message == "Access to this resource is disabled.":
        return NotOffered(f"{hub_id.repository} has been disabled on the hub. Choose another model.")
    if code == "GatedRepo":
        return gated(hub_id)
    if code == "RevisionNotFound":
        return NotOffered(f"{hub_id.repository} has no branch “{hub_id.revision}”. Check the address.")
    if status in (401, 404):
        return NotOffered(
            f"The hub has no repository {hub_id.repository}. "
            f"Check the spelling; if it is private, {_SIGN_IN}."
        )
    if status == 403:
        return NotOffered(
            f"The hub refused {hub_id.repository} (403). If it needs permission, {_SIGN_IN}; "
            "otherwise a proxy or mirror may be withholding it."
        )
    return None
