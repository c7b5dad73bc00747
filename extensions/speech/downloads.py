"""Fetches models into the Hugging Face cache, in the background. What is there needs no network."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plimsoll.extension import Problem

# Called between steps of slow work. It raises Problem once nobody waits for the result.
Check = Callable[[], None]
_SWITCHED_OFF = "The extension speech was switched off."


@dataclass(frozen=True)
class Files:
    title: str
    repository: str
    names: tuple[str, ...]  # in one folder, with the largest last


class Downloads:
    """Safe from any thread."""

    def __init__(self, notify: Callable[[str], None], withdraw: Callable[[str], None]) -> None:
        self._notify = notify
        self._withdraw = withdraw
        self._cancelled = threading.Event()
        self._lock = threading.Lock()
        self._downloads: dict[Files, _Download] = {}

    def start(self, files: Files) -> "_Download":
        """Joins the one that is under way. One that failed, or whose files are gone, begins again."""
        with self._lock:
            download = self._downloads.get(files)
            if not download or (download.ended.is_set() and not download.is_on_disk()):
                if download:
                    self._withdraw(download.failure)
                download = self._downloads[files] = _Download(files, self._cancelled, self._notify)
                threading.Thread(target=download.run, name=f"download {files.title}", daemon=True).start()
            return download

    def folder(self, files: Files, check: Check) -> Path:
        """Waits for them."""
        download = self.start(files)
        while not download.ended.wait(0.2):
            check()
            if self._cancelled.is_set():
                raise Problem(_SWITCHED_OFF)
        if not download.folder:
            raise Problem(download.failure)
        return download.folder

    def progress(self) -> dict[str, str]:
        """In words, by repository."""
        with self._lock:
            running = [each for each in self._downloads.values() if not each.ended.is_set()]
        return {each.files.repository: each.stage for each in running}

    def cancel(self) -> None:
        self._cancelled.set()


class _Download:
    def __init__(self, files: Files, cancelled: threading.Event, notify: Callable[[str], None]) -> None:
        self.files = files
        self.ended = threading.Event()
        self.folder: Path | None = None
        self.failure = _SWITCHED_OFF
        self.stage = ""
        self._cancelled = cancelled
        self._notify = notify

    def is_on_disk(self) -> bool:
        folder = self.folder
        return bool(folder and all((folder / Path(name).name).is_file() for name in self.files.names))

    def run(self) -> None:
        try:
            self.folder = self._cached() or self._fetched()
        except Exception as error:
            if not self._cancelled.is_set():
                self.failure = f"Could not download {self.files.title}. {_explained(error)}"
                self._notify(self.failure)
        finally:
            self.ended.set()

    def _cached(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        paths = [try_to_load_from_cache(self.files.repository, name) for name in self.files.names]
        return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None

    def _fetched(self) -> Path:
        from huggingface_hub import hf_hub_download

        title, repository = self.files.title, self.files.repository
        self.stage = f"Downloading {title}"
        self._notify(f"Downloading {title} from {repository}. This happens once.")
        *small, largest = self.files.names
        for name in small:
            hf_hub_download(repository, name, tqdm_class=self._bar(shows=False))
        path = hf_hub_download(repository, largest, tqdm_class=self._bar(shows=True))
        self._notify(f"Downloaded {title}.")
        return Path(path).parent

    def _bar(self, *, shows: bool) -> Any:
        """The hub's client tells of its progress, and can be stopped, only through a progress bar."""
        from tqdm import tqdm

        download = self

        class Bar(tqdm):  # type: ignore[misc]
            def display(self, *arguments: object, **named: object) -> None:
                if shows and self.total:
                    download.stage = f"Downloading {download.files.title} ({self.n / self.total:.0%})"

            def update(self, count: float = 1) -> None:
                if download._cancelled.is_set():
                    raise Problem(_SWITCHED_OFF)
                super().update(count)

            def close(self) -> None:
                self.disable = True  # or it would end a line in the terminal

        return Bar


def _explained(error: Exception) -> str:
    from huggingface_hub import constants

    cause = error if hasattr(error, "response") else error.__cause__
    if response := getattr(cause, "response", None):
        return f"The hub answered {response.status_code}. Check the name in the settings, or try again later."
    if constants.HF_HUB_OFFLINE:
        return "The hub is not asked while HF_HUB_OFFLINE is set. Unset it."
    if isinstance(error, OSError) and error.filename:
        return f"Could not write {error.filename}: {error.strerror}. Mend that, or set HF_HOME elsewhere."
    reason = str(error.__cause__ or error).partition("\n")[0].rstrip(".") or type(error).__name__
    return f"{reason}. Check the connection to {constants.ENDPOINT} and the free disk space, then try again."
