"""The ways in which people name a model on the Hugging Face hub."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from plimsoll.core.errors import PlimsollError

_REPOSITORY = r"(?P<repository>\w[\w.-]{0,95}/\w[\w.-]{0,95})"
_ID = re.compile(rf"{_REPOSITORY}(?::(?P<choice>.+))?", re.ASCII)
_HOST = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/", re.IGNORECASE)
_PAGE = re.compile(rf"{_REPOSITORY}/(?:blob|resolve|tree)/(?P<revision>[^/]+)(?:/(?P<file>.+))?", re.ASCII)


@dataclass(frozen=True)
class HubId:
    repository: str
    choice: str | None = None  # a quant, or the name of a GGUF file
    revision: str = "main"

    def __str__(self) -> str:
        return f"{self.repository}:{self.choice}" if self.choice else self.repository


def parse_hub_id(text: str) -> HubId | None:
    """Takes owner/repo, owner/repo:QUANT, or the address of a repository or of a file in it."""
    text = text.strip()
    if host := _HOST.match(text):
        text = re.split(r"[?#]", text[host.end() :])[0].rstrip("/")
        if page := _PAGE.fullmatch(text):
            file = unquote(page["file"] or "")
            is_choice = file.lower().endswith(".gguf") or (file and "/tree/" in text)
            return HubId(page["repository"], file if is_choice else None, unquote(page["revision"]))
    match = _ID.fullmatch(text.rstrip("/"))
    if not match or "--" in match["repository"] or ".." in match["repository"]:
        return None
    return HubId(match["repository"], match["choice"])


def require_hub_id(text: str) -> HubId:
    if hub_id := parse_hub_id(text):
        return hub_id
    raise PlimsollError(
        f"“{text}” does not name a model on Hugging Face. Write owner/repo or owner/repo:QUANT, "
        "or paste the address of its page."
    )
