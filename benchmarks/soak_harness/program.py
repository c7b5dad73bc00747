"""Plimsoll as a user starts it, and what its processes hold."""

import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil
from page_start import SERVER


class Holdings(NamedTuple):
    memory_mib: int  # of the app's own process
    threads: int
    handles: int
    processes: int


class Program:
    def __init__(self, data: Path, models: Sequence[Path]) -> None:
        self.data, self.models = data, [model.name for model in models]
        self.log = data / "log"
        (data / "models").mkdir()
        for model in models:
            (data / "models" / model.name).symlink_to(model.resolve())
        self.page = self.api = ""

    def launch(self, *flags: str) -> None:
        command = [sys.executable, str(SERVER), "--user-data-dir", str(self.data), "--model", self.models[0]]
        command += [
            "--listen-port",
            "0",
            "--api",
            "--api-port",
            "0",
            "--max-new-tokens",
            "48",
            "--threads",
            "1",
            *flags,
        ]
        self.page = self.api = ""
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait_until_listening(self) -> None:
        while not (found := re.search(r"is at (\S+).*\n.*is at (\S+)/v1", self.log.read_text())):
            if not self.is_running:
                raise SystemExit(f"It did not start:\n{self.log.read_text()}")
            time.sleep(0.05)
        self.page, self.api = found[1], found[2]

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def app(self) -> psutil.Process:
        return psutil.Process(self._process.pid)

    def children(self) -> list[psutil.Process]:
        return self.app.children(recursive=True)

    def holdings(self) -> Holdings:
        app = self.app
        return Holdings(app.memory_info().rss >> 20, app.num_threads(), app.num_fds(), len(self.children()))

    def kill(self) -> list[psutil.Process]:
        """Only the app. Gives the children that outlive it by half a minute, and ends those."""
        children = self.children() if self.is_running else []
        self._process.kill()
        self._process.wait()
        deadline = time.monotonic() + 30
        while (left := list(filter(_is_alive, children))) and time.monotonic() < deadline:
            time.sleep(0.05)
        for child in left:
            child.kill()
        return left


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
