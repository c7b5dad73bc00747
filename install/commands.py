"""Runs the commands of an installation: logged, with progress, and never outliving the set-up program."""

import os
import shlex
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from install.errors import SetupError, Stopped
from install.output import ProgressReader, explain_failure

_GUARD = Path(__file__).with_name("guard.py")


class Supervisor:
    """Knows every running command, from any thread, so that all can be stopped at once."""

    def __init__(self, lock_descriptor: int) -> None:
        # Guards hold the lock too, so that a new start waits until the commands of a killed one are gone.
        self._lock_descriptor = lock_descriptor
        self._guards: list[subprocess.Popen[bytes]] = []
        self._starting = threading.Lock()
        self.stopped = threading.Event()

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        with self._starting:
            self.raise_if_stopped()
            guard = subprocess.Popen(
                [sys.executable, "-I", "-S", _GUARD, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                pass_fds=[self._lock_descriptor],
                start_new_session=True,
            )
            self._guards.append(guard)
            return guard

    def stop(self) -> None:
        with self._starting:
            self.stopped.set()
        for guard in self._guards:
            if guard.stdin:
                guard.stdin.close()
        for guard in self._guards:
            guard.wait()

    def raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise Stopped(signal.SIGTERM)


@dataclass(frozen=True)
class Task:
    """One piece of the installation, with its own log and its own line of progress."""

    supervisor: Supervisor
    log: Path
    report: Callable[[str], None]

    def run(self, doing: str, *command: str | Path, environment: Mapping[str, str] | None = None) -> str:
        """Returns the end of the command's output. `doing` reads like "Installing PyTorch"."""
        arguments = [str(argument) for argument in command]
        progress = ProgressReader()
        last_lines: deque[str] = deque(maxlen=300)
        self.report(doing)
        guard = self.supervisor.start(arguments, {**os.environ, **(environment or {})})
        assert guard.stdin and guard.stdout
        with guard.stdout, guard.stdin, self.log.open("a", encoding="utf-8", buffering=1) as log:
            log.write(f"$ {shlex.join(arguments)}\n")
            for raw_line in guard.stdout:
                line = raw_line.decode(errors="replace")
                log.write(line)
                last_lines.append(line)
                if detail := progress.read(line):
                    self.report(f"{doing} ({detail})")
            guard.wait()
        self.supervisor.raise_if_stopped()
        output = "".join(last_lines)
        if guard.returncode:
            raise SetupError(f"{doing} failed: {explain_failure(output)}")
        return output
