"""The app's handle on a child process."""

import contextlib
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Generic

from plimsoll.core.errors import PlimsollError
from plimsoll.processes.channel import Channel, ChannelClosed, Received, Sent

_log = logging.getLogger(__name__)
_SOURCE_ROOT = Path(__file__).resolve().parents[2]
_LAST_WORDS_SECONDS = 10  # an older warning would be mistaken for the cause
# CUDA would count from the fastest card, and the memory plan, like nvidia-smi, counts by slot.
_CARD_ORDER = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


class ChildDied(PlimsollError):
    """Its message has the signal or exit status, and what the child printed last."""


class Child(Generic[Sent, Received]):
    """Runs `target` ("module:function", which takes a Channel) in a new Python process.

    `role` names it in messages, as in "The model's process". What it prints never reaches the terminal,
    except in the debug log; `on_output` gets it line by line.
    """

    def __init__(
        self,
        target: str,
        role: str,
        environment: Mapping[str, str] | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        self._role = role
        self._output: deque[tuple[float, str]] = deque(maxlen=200)
        ours, theirs = socket.socketpair()
        search_path = os.pathsep.join(filter(None, [str(_SOURCE_ROOT), os.environ.get("PYTHONPATH")]))
        with theirs:
            self._process = subprocess.Popen(
                # -P keeps a stray module in the working directory from being imported.
                [
                    sys.executable,
                    "-P",
                    "-u",
                    "-m",
                    "plimsoll.processes.bootstrap",
                    target,
                    str(theirs.fileno()),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env={**_CARD_ORDER, **os.environ, "PYTHONPATH": search_path, **(environment or {})},
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        self._channel: Channel[Sent, Received] = Channel(ours.detach())
        self._listener = threading.Thread(target=self._listen, args=[on_output], daemon=True)
        self._listener.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: Sent) -> None:
        try:
            self._channel.send(message)
        except ChannelClosed:
            raise self._death() from None

    def receive(self, timeout: float | None = None) -> Received:
        """Raises TimeoutError when the time is up, and ChildDied when nothing more can come."""
        if timeout is not None and not self._channel.has_message(timeout):
            raise TimeoutError
        try:
            return self._channel.receive()
        except ChannelClosed:
            raise self._death() from None

    def kill(self) -> None:
        """Ends it at once. Safe from any thread; one that waits in `receive` gets ChildDied."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """Ends it and frees its pipes. Only when no other thread waits in `receive`."""
        self.kill()
        self._channel.close()
        assert self._process.stdin
        self._process.stdin.close()

    def _listen(self, on_output: Callable[[str], None] | None) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            for line in filter(None, map(str.rstrip, output)):
                self._output.append((time.monotonic(), line))
                _log.debug("%s: %s", self._role, line)
                if on_output:
                    on_output(line)

    def _death(self) -> ChildDied:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        self.kill()
        self._listener.join(timeout=1)
        message = f"{self._role} {_describe_exit(self._process.returncode)}."
        recent = [line for when, line in list(self._output) if time.monotonic() - when < _LAST_WORDS_SECONDS]
        if words := _last_words(recent):
            message += f" Its last words: {words}"
        return ChildDied(message)


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    if name == "SIGKILL":
        return "was killed (SIGKILL), which the system does when memory runs out"
    return f"was ended by {name} ({signal.strsignal(-status)})"


def _last_words(lines: list[str]) -> str:
    """Of a Python traceback its exception; otherwise the last few lines."""
    if any(line.startswith("Traceback (most recent call last)") for line in lines):
        frames = [index for index, line in enumerate(lines) if line.startswith("  ")]
        lines = lines[frames[-1] + 1 :] if frames else lines
    return "\n".join(line[:300] for line in lines[-4:])
