"""Runs a command, and ends it with all its children when standard input closes.

Standard input is a pipe from the set-up program, so no compiler outlives it, even after `kill -9`.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_GRACE_SECONDS = 3


def _end_group(command: subprocess.Popen[bytes]) -> None:
    # On SIGINT pip removes its downloads, and ninja stops its compilers, each in a group of its own.
    deadline = time.monotonic() + _GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
        os.killpg(command.pid, signal.SIGINT)
        while time.monotonic() < deadline:
            time.sleep(0.02)
            os.killpg(command.pid, 0)
        os.killpg(command.pid, signal.SIGKILL)


def main(arguments: list[str]) -> int:
    # A shell starts background jobs with SIGINT ignored, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    command = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, process_group=0)
    over = threading.Event()

    def await_command() -> None:
        command.wait()
        over.set()

    def await_end_of_input() -> None:
        os.read(0, 1)
        over.set()

    waiting = threading.Thread(target=await_command)
    waiting.start()
    threading.Thread(target=await_end_of_input, daemon=True).start()
    over.wait()
    _end_group(command)
    waiting.join()
    if command.returncode < 0:
        os.write(1, f"error: ended by a signal ({signal.strsignal(-command.returncode)})\n".encode())
    return 1 if command.returncode else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
