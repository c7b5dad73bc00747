"""A server's process, on a free loopback port."""

import contextlib
import os
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from peers_harness.client import timed_lines
from peers_harness.peer import Ask, PeerFailed, Reply, Setup

_START_SECONDS, _STOP_SECONDS = 300, 60


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Server(ABC):
    def __init__(self, name: str, setup: Setup) -> None:
        self.setup = setup
        self.folder = setup.folder / name  # outlasts a restart
        self.folder.mkdir()
        self.port = 0
        self.rests_at = 0.0  # by when it has begun the work that it put off after a reply
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def start(self) -> None:
        """Returns when the model is loaded."""

    @abstractmethod
    def load(self, model: Path) -> None:
        """In place of the one that is loaded."""

    @abstractmethod
    def ask(self, ask: Ask) -> Reply: ...

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in self._family():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:2])
        return total

    def stop(self) -> None:
        """By SIGTERM, as a service manager would. What outlives that is killed."""
        family = self._family()
        if process := self._process:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()
        self._process = None

    def _family(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.NoSuchProcess):
            if self._process and self.running:
                process = psutil.Process(self._process.pid)
                return [process, *process.children(recursive=True)]
        return []

    def _launch(self, command: Sequence[object], health: str, environment: Mapping[str, str]) -> None:
        log = self.folder / "log"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **environment},
            )
        deadline = time.monotonic() + _START_SECONDS
        while self.running and time.monotonic() < deadline:
            with contextlib.suppress(PeerFailed):
                timed_lines(self.port, health)
                return
            time.sleep(0.05)
        self.stop()
        raise PeerFailed(f"It did not start. Its last words:\n{log.read_text(errors='replace')[-1000:]}")
