"""Runs a server, and ends all of its processes if Plimsoll dies. Not every server exits with its input.

python tether.py PLIMSOLL_PID COMMAND [ARGUMENT ...]
"""

import os
import signal
import subprocess
import sys
import time

_LOOK_SECONDS = 0.25
_GRACE_SECONDS = 1.0


def main(parent: int, command: list[str]) -> None:
    if os.getpgrp() != os.getpid():  # the SDK gives it a group of its own
        os.setsid()
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]} cannot be run: {error.strerror}. Install it, or give its whole path.")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.close(0)
    while os.getppid() == parent and not _has_ended(server, _LOOK_SECONDS):
        pass
    try:
        if status := server.returncode:
            how = f"It exited with status {status}." if status > 0 else f"Signal {-status} ended it."
            print(how, file=sys.stderr, flush=True)
    finally:
        os.close(1)
        os.killpg(0, signal.SIGTERM)
        _has_ended(server, _GRACE_SECONDS)
        time.sleep(0.1)  # for what it has started
        os.killpg(0, signal.SIGKILL)


def _has_ended(server: "subprocess.Popen[bytes]", seconds: float) -> bool:
    time.sleep(0 if server.poll() is not None else seconds)
    return server.poll() is not None


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
