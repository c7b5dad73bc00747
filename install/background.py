"""Goes on installing in another process, for as long as this one lives, whatever it becomes by exec."""

import os
import signal
import threading
import traceback
from collections.abc import Callable

from install.errors import SetupError, Stopped
from install.installer import Installer
from install.terminal import Terminal


def continue_behind(installer: Installer, work: Callable[[], None]) -> None:
    # The app holds one end of this pipe unawares, and the system closes it however the app ends.
    watched_end, held_end = os.pipe()
    if child := os.fork():
        os.waitpid(child, 0)
        os.close(watched_end)
        os.set_inheritable(held_end, True)
        return
    try:
        os.close(held_end)
        os.setsid()
        # Forking again spares the app a child that it would neither reap nor expect.
        if os.fork() == 0:
            _work_until_closed(installer, work, watched_end)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _work_until_closed(installer: Installer, work: Callable[[], None], pipe: int) -> None:
    def stop_when_closed() -> None:
        os.read(pipe, 1)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    os.nice(10)  # the page and the model come first
    installer.terminal = Terminal(live=False)  # the app writes to the same terminal
    try:
        threading.Thread(target=stop_when_closed, daemon=True).start()
        work()
    except (SetupError, OSError) as error:
        installer.terminal.say(f"Installing the loaders stopped: {error}")
    except Stopped:
        installer.supervisor.stop()
