"""The access token for gated and private repositories."""

import os
import re
from pathlib import Path
from typing import Literal

from plimsoll.catalog.hub.hub_cache import hub_home
from plimsoll.catalog.paths import path_from
from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically

TokenSource = Literal["saved", "HF_TOKEN", "hf auth login"]
_TOKEN = re.compile(r"[\w.~+/=-]{1,4096}", re.ASCII)


def checked_token(text: str) -> str:
    """The message leaves the text out: it may be the token with one wrong character."""
    token = text.strip().strip("'\"")
    if not _TOKEN.fullmatch(token):
        raise PlimsollError(
            "That is not an access token, which is one word that begins with hf_. "
            "Copy one from https://huggingface.co/settings/tokens."
        )
    return token


class SavedToken:
    """In a file of our own, so that saving or forgetting it signs no other program in or out."""

    def __init__(self, data_folder: Path) -> None:
        self._path = data_folder / "hub-token"

    def read(self) -> str | None:
        return _read(self._path)

    def save(self, token: str) -> None:
        write_atomically(self._path, token)  # which makes it readable by its owner alone

    def forget(self) -> None:
        try:
            self._path.unlink(missing_ok=True)
        except OSError as error:
            raise PlimsollError(
                f"Could not delete {self._path}: {error.strerror}. Delete it by hand."
            ) from None

    def source(self) -> TokenSource | None:
        """Where the token in use comes from. Without one of ours, huggingface_hub finds its own."""
        get = os.environ.get
        if self.read():
            return "saved"
        if (get("HF_TOKEN") or get("HUGGING_FACE_HUB_TOKEN") or "").strip():
            return "HF_TOKEN"
        theirs = path_from(os.path.expandvars(get("HF_TOKEN_PATH") or f"{hub_home()}/token"))
        return "hf auth login" if _read(theirs) else None


def _read(path: Path) -> str | None:
    try:
        token = path.read_text(errors="replace").strip()
    except OSError:
        return None
    return token if _TOKEN.fullmatch(token) else None
