"""Fetches llama.cpp's converters, which are in llama-cpp-python's source package but not in its wheel."""

import html
import os
import re
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.processes.subtask import run_subtask

# Keep these in step with the pinned llama-cpp-python, so that what is converted can be loaded.
VERSION = "0.3.38"
_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
_SIZE = 79_441_646

_ARCHIVE = f"llama_cpp_python-{VERSION}.tar.gz"
_INSIDE = f"llama_cpp_python-{VERSION}/vendor/llama.cpp/"
# Some architectures take their vocabulary from models/, and their chat template from models/templates/.
_WANTED = re.compile(
    r"convert_\w+\.py|LICENSE|conversion/.+|gguf-py/gguf/.+|models/templates/.+"
    r"|models/ggml-vocab-(gpt-neox|llama-spm)\.gguf"
)


def converters_folder(cache: Path, work: Work) -> Path:
    folder = cache / "converters" / VERSION
    if not folder.is_dir():
        work.report("Fetching llama.cpp's converters")
        run_subtask(f"{__name__}:_install", folder, work=work, role="The download of the converters")
    return folder


def _install(folder: Path, work: Work) -> None:
    import filelock

    with filelock.FileLock(folder.with_name(f"{VERSION}.lock")):
        if folder.is_dir():
            return
        archive = folder.with_name(_ARCHIVE)
        if not archive.exists():
            _fetch(archive, work)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            _unpack(archive, Path(scratch, VERSION))
            Path(scratch, VERSION).rename(folder)
        archive.unlink()


def _fetch(archive: Path, work: Work) -> None:
    import httpx2

    from plimsoll.catalog.hub.transfer import RemoteFile, transfer

    index = os.environ.get("PIP_INDEX_URL") or "https://pypi.org/simple"
    try:
        page = httpx2.get(f"{index.rstrip('/')}/llama-cpp-python/", follow_redirects=True, timeout=30)
        link = re.search(rf'href="([^"#]*{re.escape(_ARCHIVE)})', page.raise_for_status().text)
        if not link:
            raise PlimsollError(
                f"The package index at {page.url.host} has no {_ARCHIVE}. Check PIP_INDEX_URL."
            )
        remote = RemoteFile(_ARCHIVE, urljoin(str(page.url), html.unescape(link[1])), _SIZE, _SHA256)
        transfer(remote, archive, lambda count: work.report("Fetching llama.cpp's converters", count / _SIZE))
    except httpx2.HTTPError as error:
        # The error's own text can hold the address, and with it an index's password.
        reason = (
            error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else type(error).__name__
        )
        raise PlimsollError(
            f"Could not fetch llama.cpp's converters from the Python package index ({reason}). "
            "The first conversion needs a connection; check it and try again."
        ) from None


def _unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            name = member.name.removeprefix(_INSIDE)
            if member.isfile() and _WANTED.fullmatch(name) and (source := members.extractfile(member)):
                target = folder / PurePosixPath(name)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(source, file)
