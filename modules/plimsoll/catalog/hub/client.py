"""Short questions to the hub. Runs in a child process, since huggingface_hub is slow to import."""

import contextlib
from pathlib import Path

import httpx2
from huggingface_hub import HfApi, constants, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from plimsoll.catalog.hub.errors import explained, explained_for, reading_an_answer
from plimsoll.catalog.hub.hub_download import list_files
from plimsoll.catalog.hub.hub_id import HubId, parse_hub_id
from plimsoll.catalog.hub.search import HubModel, best_first, language_model_kind
from plimsoll.catalog.inspecting.gguf_header import MAGIC, BadHeader, read_header
from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import MIB

_RESULTS_ASKED_FOR = 100  # many are not language models
_LONGEST_HEAD = 32 * MIB  # the largest vocabularies take half of that
_STEP = MIB // 4


class HubClient:
    """With `token` None, huggingface_hub's own is used, if it has one."""

    def __init__(self, token: str | None) -> None:
        self._token = token

    def search(self, text: str) -> list[HubModel]:
        with explained("a search", _search_refusal), reading_an_answer():
            found = HfApi(token=self._token).list_models(
                search=text or None,
                pipeline_tag=None if text else "text-generation",
                sort="downloads",
                limit=_RESULTS_ASKED_FOR,
                expand=["downloads", "gated", "pipeline_tag", "tags"],
            )
            models = [
                HubModel(model.id, model.downloads or 0, bool(model.gated), kind)
                for model in found
                if parse_hub_id(model.id) == HubId(model.id)
                and (kind := language_model_kind(model.pipeline_tag, model.tags or ()))
            ]
            return best_first(models, text)

    def account(self) -> str:
        """The name of the token's owner."""
        with explained("a check of the token", _token_refusal), reading_an_answer():
            return str(HfApi().whoami(self._token)["name"])

    def file_sizes(self, hub_id: HubId) -> tuple[str, dict[str, int]]:
        """The current commit, and its files."""
        with explained_for(hub_id):
            commit, files = list_files(hub_id, self._token)
        return commit, {name: file.size for name, file in files.items()}

    def fetch_heads(self, hub_id: HubId, commit: str, names: list[str], folder: Path) -> None:
        """Writes each file's header, and little more, under its own name in `folder`."""
        headers = build_hf_headers(token=self._token, library_name="plimsoll")
        headers |= {"Range": f"bytes=0-{_LONGEST_HEAD - 1}", "Accept-Encoding": "identity"}
        for name in names:
            url, path = hf_hub_url(hub_id.repository, name, revision=commit), folder / Path(name).name
            request = get_session().stream("GET", url, headers=headers, timeout=15, follow_redirects=True)
            with explained_for(hub_id), request as response, path.open("wb", buffering=0) as file:
                response.raise_for_status()
                next_look = _STEP
                for chunk in response.iter_bytes(_STEP):
                    file.write(chunk)
                    if file.tell() >= next_look:
                        if file.tell() >= _LONGEST_HEAD or _holds_its_header(path):
                            break
                        next_look = min(_LONGEST_HEAD, file.tell() * 3 // 2)


def _holds_its_header(path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(8)
    if path.suffix == ".safetensors":
        return path.stat().st_size >= 8 + int.from_bytes(opening, "little")
    if opening.startswith(MAGIC):
        with contextlib.suppress(BadHeader):
            return bool(read_header(path))
    return False


def _search_refusal(response: httpx2.Response) -> PlimsollError | None:
    if response.status_code in (401, 403, 404, 405, 501):
        return PlimsollError(
            f"{constants.ENDPOINT} refused the search ({response.status_code}). A mirror may have none, "
            "or the access token may have expired. Type the repository's name, as owner/repo."
        )
    return None


def _token_refusal(response: httpx2.Response) -> PlimsollError | None:
    if response.status_code == 401:
        return PlimsollError(
            "The hub does not accept that token. "
            f"Make one with read access at {constants.ENDPOINT}/settings/tokens."
        )
    if response.status_code in (403, 404, 405, 501):
        return PlimsollError(
            f"{constants.ENDPOINT} would not check the token ({response.status_code}), so it was not saved. "
            "With a mirror, set HF_TOKEN instead."
        )
    return None
