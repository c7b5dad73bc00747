"""Downloads a model into the Hugging Face cache, laid out as huggingface_hub would. Runs as a subtask."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import filelock
import httpx2
from huggingface_hub import HfApi, constants, errors, hf_hub_url
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from plimsoll.catalog.disk import require_room
from plimsoll.catalog.hub_cache import repository_folder
from plimsoll.catalog.hub_files import NotOffered, files_to_fetch
from plimsoll.catalog.hub_id import HubId
from plimsoll.catalog.transfer import RemoteFile, bytes_present, transfer
from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically
from plimsoll.core.units import format_bytes
from plimsoll.core.work import Work

_SIGN_IN = "set HF_TOKEN to an access token or run `hf auth login`"


def download(hub_id: HubId, cache: Path, work: Work) -> Path:
    """Gives the model's folder, or its first GGUF file."""
    try:
        return _download(hub_id, cache, work)
    except errors.OfflineModeIsEnabled:
        raise PlimsollError(f"{hub_id} cannot be downloaded while HF_HUB_OFFLINE is set. Unset it.") from None
    except errors.HFValidationError:
        raise PlimsollError(f"“{hub_id.repository}” is not a possible name for a repository.") from None
    except (errors.HfHubHTTPError, httpx2.HTTPStatusError) as error:
        raise _refusal(hub_id, error.response) from None
    except httpx2.HTTPError as error:
        raise PlimsollError(
            f"Could not reach {constants.ENDPOINT} for {hub_id} ({error or type(error).__name__}). "
            "Check the connection and try again; the download goes on from where it stopped."
        ) from None
    except OSError as error:
        raise PlimsollError(
            f"Could not write to {cache}: {error.strerror or error}. "
            "Mend that, or set HF_HOME to another folder."
        ) from None


def _download(hub_id: HubId, cache: Path, work: Work) -> Path:
    commit, offered = _list_files(hub_id)
    files = [offered[name] for name in files_to_fetch(hub_id, offered)]
    folder = repository_folder(cache, hub_id.repository)
    snapshot = folder / "snapshots" / commit
    wanted = [file for file in files if not _has_size(snapshot / file.path, file.size)]
    blobs = [folder / "blobs" / _blob_name(hub_id, file) for file in wanted]
    total = sum(file.size for file in wanted)
    missing = total - sum(map(bytes_present, blobs))
    require_room(cache, missing, f"Downloading {hub_id}", "set HF_HOME to a folder on another disk")

    headers = build_hf_headers(library_name="plimsoll")
    finished = 0

    def on_progress(count: int) -> None:
        work.report(f"Downloading {hub_id} ({format_bytes(total)})", (finished + count) / total)

    for file, blob in zip(wanted, blobs, strict=True):
        url = hf_hub_url(hub_id.repository, file.path, revision=commit)
        remote = RemoteFile(file.path, url, file.size, file.lfs.sha256 if file.lfs else None, headers)
        with _locked(cache / ".locks" / folder.name / f"{blob.name}.lock", file.path, work):
            if not _has_size(blob, file.size):
                transfer(remote, blob, on_progress)
            _link(snapshot / file.path, blob)
        finished += file.size
    if hub_id.revision != commit and _stays_inside(hub_id.revision):
        write_atomically(folder / "refs" / hub_id.revision, commit)
    return snapshot / files[0].path if files[0].path.lower().endswith(".gguf") else snapshot


def _list_files(hub_id: HubId) -> tuple[str, dict[str, RepoFile]]:
    """The current commit, and its files by name."""
    api = HfApi()
    try:
        commit = api.model_info(hub_id.repository, revision=hub_id.revision, timeout=30).sha or ""
        if not re.fullmatch(r"[0-9a-f]{40}", commit):
            raise _not_the_hub()
        tree = list(api.list_repo_tree(hub_id.repository, revision=commit, recursive=True))
    except (json.JSONDecodeError, KeyError, TypeError):
        raise _not_the_hub() from None
    return commit, {
        file.path: file for file in tree if isinstance(file, RepoFile) and _stays_inside(file.path)
    }


def _blob_name(hub_id: HubId, file: RepoFile) -> str:
    digest = file.lfs.sha256 if file.lfs else file.blob_id
    if digest.startswith("*"):  # hidden from those who have not been let in
        raise _gated(hub_id)
    if not digest.isalnum():
        raise _not_the_hub()
    return digest


@contextlib.contextmanager
def _locked(path: Path, name: str, work: Work) -> Iterator[None]:
    """Takes the lock that huggingface_hub takes for the same file."""
    lock = filelock.FileLock(path)
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        work.report(f"Waiting for another download of {name}")
        held = lock.acquire()
    with held:
        yield


def _link(link: Path, blob: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    try:
        link.symlink_to(os.path.relpath(blob, link.parent))
    except OSError:  # exFAT, as on many external disks, has no links
        blob.replace(link)


def _has_size(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size


def _stays_inside(name: str) -> bool:
    return not {"", ".."} & set(name.split("/"))


def _not_the_hub() -> PlimsollError:
    return PlimsollError(
        f"The answer from {constants.ENDPOINT} is not a usable list of files. "
        "Check whether a proxy or a network's sign-in page is in the way."
    )


def _gated(hub_id: HubId) -> NotOffered:
    return NotOffered(
        f"{hub_id.repository} is gated. Accept its terms at {constants.ENDPOINT}/{hub_id.repository}, "
        f"then {_SIGN_IN}."
    )


def _refusal(hub_id: HubId, response: httpx2.Response) -> PlimsollError:
    status, code = response.status_code, response.headers.get("X-Error-Code")
    if code == "GatedRepo":
        return _gated(hub_id)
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
    return PlimsollError(f"The hub answered {status} {response.reason_phrase} for {hub_id}. Try again later.")
