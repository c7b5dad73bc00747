"""Installs what is missing, then becomes the app, so that signals and the exit status are the app's own."""

import os
import signal
import sys
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from install import environment, extensions
from install.background import continue_behind
from install.checkout import APP, Checkout
from install.checks import run_checks
from install.computer import Computer
from install.errors import SetupError, Stopped
from install.installer import Installer
from install.invocation import Loaders, named_extensions, when_to_install_loaders
from install.loaders import Part, install_parts, list_parts, mark_waiting
from install.plan import require_native_python
from install.probe import read_computer
from install.record import Record


def main(arguments: list[str]) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _raise_stopped)
    try:
        return _run(Checkout(Path(__file__).resolve().parent.parent), arguments)
    except Stopped as stop:
        print("\nStopped. What is unfinished resumes at the next start.", file=sys.stderr)
        return 128 + stop.signal_number
    except SetupError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(
            f"Set-up could not use {error.filename or 'a file'}: {error.strerror}. "
            "Check that the folder is yours to write to and that the disk has room.",
            file=sys.stderr,
        )
    return 1


def _raise_stopped(number: int, _frame: object) -> None:
    raise Stopped(number)


def _run(checkout: Checkout, arguments: list[str]) -> int:
    computer = read_computer(checkout.venv)
    require_native_python(computer)
    if arguments[:1] == ["setup"]:
        if arguments[1:]:
            raise SetupError("./start.sh setup installs or repairs everything, and takes no arguments.")
        return _set_up_everything(checkout, computer)
    if arguments[:1] == ["update"]:
        from install.update import update  # no ordinary start pays for it

        return update(checkout, arguments[1:], lambda: _installing(checkout))
    if arguments[:1] == ["test"]:
        _prepare(checkout, computer, Loaders.FIRST)
        with _installing(checkout) as installer:
            return run_checks(installer, arguments[1:])
    loaders = when_to_install_loaders(arguments, interactive=os.isatty(0))
    _prepare(checkout, computer, loaders, named_extensions(arguments))
    os.execv(checkout.python, [str(checkout.python), str(checkout.root / "server.py"), *arguments])


def _set_up_everything(checkout: Checkout, computer: Computer) -> int:
    with _installing(checkout) as installer:
        installer.wait_for_turn()
        installer.install_app()
        install_parts(installer, computer, list_parts(checkout, computer))
        failed = extensions.install(installer, extensions.ever_installed(checkout, installer.record))
        return 1 if failed or installer.record.failures() else 0


def _prepare(checkout: Checkout, computer: Computer, loaders: Loaders, named: Collection[str] = ()) -> None:
    parts = [] if loaders is Loaders.NOT_NEEDED else list_parts(checkout, computer)

    def pending_extensions(record: Record) -> list[str]:
        return [] if loaders is Loaders.NOT_NEEDED else extensions.pending(checkout, record, named)

    def app_is_current(record: Record) -> bool:
        is_installed = record.step_key(APP) == environment.app_key(checkout)
        return is_installed and environment.is_usable(checkout, record) and not pending_extensions(record)

    def pending(record: Record) -> list[Part]:
        return [part for part in parts if record.part_key(part.name) != part.key]

    def install_pending() -> None:
        installer.wait_for_turn()
        install_parts(installer, computer, pending(installer.record))

    record = Record(checkout.venv)
    if app_is_current(record) and not pending(record):
        return
    with _installing(checkout) as installer:
        behind = loaders is Loaders.BEHIND_THE_PAGE
        # If another start is at work on the loaders, this page need not wait for it.
        if not (behind and app_is_current(record) and not installer.lock.acquire(wait=False)):
            installer.wait_for_turn()
            if app_is_current(installer.record) and not pending(installer.record):
                return
            # Even when current: whatever pip would change among the app's packages, it must change now.
            installer.install_app()
            extensions.install(installer, pending_extensions(installer.record))
            mark_waiting(installer, pending(installer.record))
        if behind and pending(installer.record):
            installer.terminal.say("The loaders are being installed behind the page.")
            continue_behind(installer, install_pending)
        else:
            install_pending()


@contextmanager
def _installing(checkout: Checkout) -> Iterator[Installer]:
    installer = Installer(checkout)
    with closing(installer.lock):
        try:
            yield installer
        finally:
            installer.supervisor.stop()
            installer.terminal.clear()
