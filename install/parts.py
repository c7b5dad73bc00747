"""What the installers of the loaders' libraries have in common."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from install.checkout import Checkout
from install.commands import Task
from install.computer import Computer
from install.errors import SetupError
from install.packages import Packages

Build = TypeVar("Build")


@dataclass(frozen=True)
class Workshop:
    """All that the installer of one part works with."""

    checkout: Checkout
    computer: Computer
    packages: Packages
    task: Task
    others_may_start: threading.Event

    def check(self, doing: str, code: str) -> str:
        """Runs Python code in the environment, to see that a library really loads."""
        return self.task.run(doing, self.checkout.python, "-I", "-c", code)

    def retry_hint(self) -> str:
        return f"To try again, run ./start.sh setup. The log is {self.task.log}."

    def first_that_works(self, builds: Iterable[Build], install: Callable[[Build], str]) -> str:
        """`install` returns what to announce about a build. To that is added why the best one failed."""
        best_failure: SetupError | None = None
        for build in builds:
            try:
                note = install(build)
            except SetupError as failure:
                best_failure = best_failure or failure
            else:
                return f"{note} {best_failure} {self.retry_hint()}" if note and best_failure else note
        raise best_failure or SetupError("There is no ready-made build for this computer.")
