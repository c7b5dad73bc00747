"""The first code that a child runs: `python -m plimsoll.processes.bootstrap MODULE:FUNCTION DESCRIPTOR`."""

import contextlib
import faulthandler
import importlib
import os
import signal
import sys
import threading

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


if __name__ == "__main__":
    _main(*sys.argv[1:])
