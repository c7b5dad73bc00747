"""The things that every step of one run of the set-up program shares."""

from collections.abc import Callable

from install import environment
from install.checkout import APP, Checkout
from install.commands import Supervisor, Task
from install.errors import SetupError
from install.locks import FileLock
from install.packages import Packages
from install.record import Record
from install.terminal import Terminal


class Installer:
    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self.record = Record(checkout.venv)
        self.lock = FileLock(checkout.venv / environment.LOCK_NAME)
        self.supervisor = Supervisor(self.lock.descriptor)
        self.packages = Packages(checkout)
        self.terminal = Terminal(live=True)

    def wait_for_turn(self) -> None:
        if not self.lock.acquire(wait=False):
            self.terminal.say("Another ./start.sh is installing in this folder. Waiting for it.")
            self.lock.acquire(wait=True)
        self.record.reload()

    def task(self, name: str, also: Callable[[str], None] | None = None) -> Task:
        """Starts a fresh log. Progress goes to the terminal, and to `also`."""
        log = self.checkout.venv / "logs" / f"{name}.log"
        log.parent.mkdir(exist_ok=True)
        log.write_text("")

        def report(message: str) -> None:
            self.terminal.progress(name, message)
            if also:
                also(message)

        return Task(self.supervisor, log, report)

    def run_step(self, name: str, work: Callable[[Task], None]) -> None:
        """For work that the run cannot go on without."""
        task = self.task(name)
        try:
            work(task)
        except SetupError as failure:
            raise SetupError(f"{failure} Run ./start.sh again to resume. The log is {task.log}.") from failure
        finally:
            self.terminal.finish(name)

    def install_app(self) -> None:
        if not environment.is_usable(self.checkout, self.record):
            self.terminal.say(f"Setting up Plimsoll in {self.checkout.venv}. This happens once.")
            environment.create(self.checkout, self.record)
        self.run_step(
            APP, lambda task: environment.install_app(self.checkout, self.record, self.packages, task)
        )
