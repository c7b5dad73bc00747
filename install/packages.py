"""Installs packages into the environment with pip, always at the pinned versions."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path

from install.checkout import Checkout
from install.commands import Task


class Packages:
    """Every list is installed under the same pins, so a later one only adds to what an earlier one put in.

    That is what lets the loaders be installed beneath a running app.
    """

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._installing = threading.Lock()

    def install_list(self, task: Task, doing: str, name: str) -> None:
        self.install(task, doing, *self._checkout.requirements[name])

    def install(self, task: Task, doing: str, *arguments: str, pins: Path | None = None) -> None:
        with self._installing:
            self.pip(task, doing, "install", "--constraint", pins or self._checkout.pins, *arguments)

    def pip(
        self, task: Task, doing: str, *arguments: str | Path, environment: Mapping[str, str] | None = None
    ) -> None:
        # The user's own pip settings (a mirror, a proxy) apply, but for those that cannot work here.
        settings = {
            "PATH": f"{self._checkout.python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            "PYTHONPATH": "",
            "PIP_USER": "0",
            "PIP_NO_INPUT": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_RETRIES": os.environ.get("PIP_RETRIES", "2"),
            # The pip that comes with Python may be too old to print its progress for a program to read.
            "PIP_PROGRESS_BAR": "raw" if self.has_pinned("pip") else "off",
            **(environment or {}),
        }
        task.run(doing, self._checkout.python, "-I", "-u", "-m", "pip", *arguments, environment=settings)

    def has(self, distribution: str) -> bool:
        return any(self._checkout.site_packages.glob(f"{distribution}-*.dist-info"))

    def has_pinned(self, distribution: str) -> bool:
        version = self._checkout.pinned_version(distribution)
        return (self._checkout.site_packages / f"{distribution}-{version}.dist-info").is_dir()
