"""Downloads a model into the Hugging Face cache, laid out as huggingface_hub would. Runs as a subtask."""

import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import filelock
from huggingface_hub import HfApi, hf_hub_url
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from plimsoll.catalog.disk import require_room
from plimsoll.catalog.hub.errors import explained_for, gated, not_the_hub, reading_an_answer
from plimsoll.catalog.hub.files import files_to_fetch
from plimsoll.catalog.hub.hub_cache import lock_path, repository_folder
from plimsoll.catalog.hub.hub_id import HubId
from plimsoll.catalog.hub.transfer import RemoteFile, bytes_present, partial_path, transfer
from plimsoll.catalog.ledger import Ledger, place_of
from plimsoll.catalog.projectors import is_projector
from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically
from plimsoll.core.units import format_bytes
from plimsoll.core.work import Work

_Choose = Callable[[HubId, Collection[str]], list[str]]


def download(
    hub_id: HubId,
    cache: Path,
    token: str | None,
    ledger: Ledger,
    work: Work,
    choose: _Choose = files_to_fetch,
) -> Path:
    """Gives the model's folder, or its first GGUF file."""
    try:
        with explained_for(hub_id):
            return _download(hub_id, cache, token, ledger, work, choose)
    except OSError as error:
        raise PlimsollError(
            f"Could not write to {cache}: {error.strerror or error}. "
            "Mend that, or set HF_HOME to another folder."
        ) from None


def _download(
    hub_id: HubId, cache: Path, token: str | None, ledger: Ledger, work: Work, choose: _Choose
) -> Path:
    commit, offered = list_files(hub_id, token)
    files = [offered[name] for name in choose(hub_id, offered)]
    folder = repository_folder(cache, hub_id.repository)
    snapshot = folder / "snapshots" / commit
    wanted = [file for file in files if not _has_size(snapshot / file.path, file.size)]
    blobs = [folder / "blobs" / _blob_name(hub_id, file) for file in wanted]
    total = sum(file.size for file in wanted)
    missing = total - sum(map(bytes_present, blobs))
    require_room(cache, missing, f"Downloading {hub_id}", "set HF_HOME to a folder on another disk")

    headers = build_hf_headers(token=token, library_name="plimsoll")
    finished = 0

    def on_progress(count: int) -> None:
        work.report(f"Downloading {hub_id} ({format_bytes(total)})", (finished + count) / total)

    for file, blob in zip(wanted, blobs, strict=True):
        url = hf_hub_url(hub_id.repository, file.path, revision=commit)
        remote = RemoteFile(file.path, url, file.size, file.lfs.sha256 if file.lfs else None, headers)
        with _locked(lock_path(blob), file.path, work):
            _fetch(remote, blob, snapshot / file.path, ledger, on_progress)
        finished += file.size
    if hub_id.revision != commit and _stays_inside(hub_id.revision):
        write_atomically(folder / "refs" / hub_id.revision, commit)
    first = next(file.path for file in files if not is_projector(file.path))
    return snapshot / first if first.lower().endswith(".gguf") else snapshot


def list_files(hub_id: HubId, token: str | None) -> tuple[str, dict[str, RepoFile]]:
    """The current commit, and its files by name."""
    api = HfApi(token=token)
    with reading_an_answer():
        commit = api.model_info(hub_id.repository, revision=hub_id.revision, timeout=30).sha or ""
        if not re.fullmatch(r"[0-9a-f]{40}", commit):
            raise not_the_hub()
        tree = list(api.list_repo_tree(hub_id.repository, revision=commit, recursive=True))
    return commit, {
        file.path: file for file in tree if isinstance(file, RepoFile) and _stays_inside(file.path)
    }


def _fetch(
    remote: RemoteFile, blob: Path, link: Path, ledger: Ledger, on_progress: Callable[[int], None]
) -> None:
    """What another program fetched first, even while we waited for the lock, stays that program's."""
    if _has_size(link, remote.size):
        return
    if not _has_size(blob, remote.size):
        blob.parent.mkdir(parents=True, exist_ok=True)
        partial_path(blob).touch()
        ledger.add("unfinished", partial_path(blob))
        transfer(remote, blob, on_progress)
        ledger.add("downloaded", blob)
    blob_is_ours = place_of(blob) in ledger.ours()
    _link(link, blob)
    if link.is_symlink() or blob_is_ours:
        ledger.add("downloaded", link)


def _blob_name(hub_id: HubId, file: RepoFile) -> str:
    digest = file.lfs.sha256 if file.lfs else file.blob_id
    if digest.startswith("*"):  # hidden from those who have not been let in
        raise gated(hub_id)
    if not digest.isalnum():
        raise not_the_hub()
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
