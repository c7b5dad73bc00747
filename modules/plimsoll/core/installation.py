"""How Plimsoll was installed, which decides the commands that a cure may name."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from plimsoll.core.folders import Folders


@dataclass(frozen=True)
class Installation:
    checkout: Path | None  # None when installed from a wheel
    environment: Path

    @classmethod
    def locate(cls) -> Self:
        return cls(Folders.locate().checkout, Path(sys.prefix))

    @property
    def is_by_script(self) -> bool:
        """start.sh looks after the checkout's .venv, and no other environment."""
        return self.checkout is not None and self.environment.resolve() == (self.checkout / ".venv").resolve()

    def command(self, *arguments: str) -> str:
        """Plimsoll itself, with those arguments."""
        if self.is_by_script:
            return shlex.join(["./start.sh", *arguments])
        return shlex.join([*(["python", "server.py"] if self.checkout else ["plimsoll"]), *arguments])

    def installing(self, *loaders: str) -> str:
        """The command that installs those loaders' libraries, at the versions that Plimsoll wants."""
        if self.is_by_script:
            return self.command("setup")
        extras = f"[{','.join(name.replace('.', '-') for name in loaders)}]"  # each loader has one
        if self.checkout:
            return self._pip("--editable", f"{self.checkout}{extras}")
        return self._pip(f"plimsoll-webui{extras}")

    def upgrading(self, package: str) -> str:
        """The command that brings a newer version of a loader's library."""
        return self.command("update") if self.is_by_script else self._pip("--upgrade", package)

    def _pip(self, *arguments: str) -> str:
        return shlex.join([str(self.environment / "bin" / "python"), "-m", "pip", "install", *arguments])
