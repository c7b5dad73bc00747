"""The first code that a child runs: `python -m plimsoll.processes.bootstrap MODULE:FUNCTION DESCRIPTOR`."""

import contextlib
import faulthandler
import importlib
import os
import signal
import sys
import threading
import traceback

from plimsoll.processes.channel import Channel, ChannelClosed


def _exit_with_parent() -> None:
    # The parent holds the other end of standard input and never writes, so this returns when it dies.
    os.read(0, 1)
    os._exit(1)


def _main(target: str, descriptor: str) -> None:
    # Ctrl-C and service managers signal a whole group; the app must get to save its work first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    faulthandler.disable()  # its stack dump would bury a native library's last words
    os.set_inheritable(int(descriptor), False)  # or a grandchild would hide this process's death
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    module, function = target.split(":")
    with contextlib.suppress(ChannelClosed):
        getattr(importlib.import_module(module), function)(Channel(int(descriptor)))


def _exit_status(target: str, descriptor: str) -> int:
    try:
        _main(target, descriptor)
        return 0
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    return 1


if __name__ == "__main__":
    status = 1
    try:
        status = _exit_status(*sys.argv[1:])
    finally:
        os._exit(status)  # past the libraries' destructors: llama.cpp's aborts if a model is on Metal
