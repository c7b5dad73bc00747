"""A checkout with the real start.sh and install/, tiny packages, and an app that says how it was started."""

import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from plimsoll.core.setup_status import read_setup_status
from tests.install import tiny_packages

ROOT = Path(__file__).parents[2]
_SERVER = """
import json, os, sys, time, page
facts = {"arguments": sys.argv[1:], "folder": os.getcwd(), "pid": os.getpid(), "page": page.VERSION}
print(json.dumps(facts), flush=True)
if "--smoke-test" in sys.argv:
    sys.exit(os.environ.get("SMOKE_TEST_FAILS"))
if not sys.argv[1:]:
    time.sleep(300)
"""


class Clone:
    def __init__(self, home):
        self.home = home
        self.root = home / "my clone"
        self.venv = self.root / ".venv"
        self.packages = home / "packages"
        self.cache = home / "the cache"

    def create(self):
        self.packages.mkdir()
        shutil.copytree(ROOT / "install", self.root / "install")
        shutil.copy(ROOT / "start.sh", self.root)
        (self.root / "server.py").write_text(_SERVER)
        (self.root / "pyproject.toml").write_text(tiny_packages.PYPROJECT)
        (self.root / "extensions/speech").mkdir(parents=True)
        (self.root / "extensions/speech/requirements.txt").write_text("# optional\nvoice\n")
        (self.root / "install/pins.txt").write_text(tiny_packages.PINS)
        (self.root / "install/llama-cpp-source.txt").write_text(tiny_packages.write_all(self.packages))

    def environment(self, **variables):
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "CMAKE_"))},
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": self.packages.as_uri(),
            "PIP_NO_CACHE_DIR": "1",
            "PLIMSOLL_PYTHON": os.path.realpath(sys.executable),
            "PLIMSOLL_CACHE_DIR": str(self.cache),
            "PLIMSOLL_CPU_ONLY": "1",
            "CXX": "sh",  # any program counts as a compiler
            "COMPILE_LOG": str(self.home / "compiles"),
            **variables,
        }

    def run(self, *arguments, program=None, **variables):
        return subprocess.run(
            [program or self.root / "start.sh", *arguments],
            cwd=self.home,
            env=self.environment(**variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def app_says(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    @contextmanager
    def started(self, *arguments, **variables):
        """With a terminal for its input."""
        keyboard, terminal = pty.openpty()
        with subprocess.Popen(
            [self.root / "start.sh", *arguments],
            env=self.environment(**variables),
            stdin=terminal,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()
                os.close(keyboard)
                os.close(terminal)

    def status(self):
        return read_setup_status(self.venv)

    def compiles(self):
        return (self.home / "compiles").read_text().split()

    def installed(self, pattern):
        return sorted(path.name for path in self.venv.glob(f"lib/*/site-packages/{pattern}"))

    def processes(self):
        """All that were started for this clone, whoever their parent is by now."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("PLIMSOLL_CACHE_DIR") == str(self.cache):
                    found.append(process)
        return found
