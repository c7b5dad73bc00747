"""start.sh alone, on a PATH of stand-ins."""

import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOO_OLD, INTEL, NO_VENV_MODULE = 1, 20, 21


class Shell:
    def __init__(self, home):
        self.home = home
        self.bin = home / "bin"
        self.bin.mkdir()
        for tool in ("dirname", "readlink", "uname", "mktemp", "rm", "mkdir", "cp", "sh"):
            (self.bin / tool).symlink_to(shutil.which(tool))
        # The Pythons that the computer really has are moved out of the script's sight.
        script = (ROOT / "start.sh").read_text()
        for folder in ("/opt/homebrew/", "/usr/local/bin/", "/usr/bin/python3", "/Library/"):
            script = script.replace(folder, f"{home}{folder}")
        (home / "start.sh").write_text(script)

    def program(self, path, body):
        path = self.bin / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def python(self, path, verdict=0):
        self.program(path, f'[ "$2" != -c ] || exit {verdict}\necho "$0"')

    def be_a_mac(self, terminal="arm64"):
        self.program("uname", f'if [ "$1" = -s ]; then echo Darwin; else echo {terminal}; fi')
        self.program("sysctl", "echo 1")
        self.program("xcode-select", "exit 2")

    def start(self, answer=None, **variables):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, f"{answer}\n".encode())
        try:
            return subprocess.run(
                [shutil.which("bash"), self.home / "start.sh"],
                stdin=subprocess.DEVNULL if answer is None else terminal,
                env={"PATH": str(self.bin), "HOME": str(self.home), **variables},
                capture_output=True,
                text=True,
            )
        finally:
            os.close(keyboard)
            os.close(terminal)


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


def test_an_old_python_is_passed_over(shell):
    shell.python("python3", TOO_OLD)
    shell.python("python3.12")
    assert shell.start().stdout == f"{shell.bin}/python3.12\n"


@pytest.mark.parametrize(
    ("verdict", "words"),
    [(TOO_OLD, "python.org"), (INTEL, "Intel program"), (NO_VENV_MODULE, "python3-venv")],
)
def test_without_a_usable_python_it_says_what_to_do(shell, verdict, words):
    shell.python("python3", verdict)
    result = shell.start()
    assert result.returncode == 1
    assert "Python 3.11 or newer" in result.stderr and words in result.stderr


def test_a_python_for_another_processor_is_caught_on_apple_silicon(shell):
    if os.uname().machine == "arm64":
        pytest.skip("needs a Python that is not for Apple silicon")
    shell.be_a_mac()
    shell.program("python3", f'exec "{sys.executable}" "$@"')
    assert "is an Intel program" in shell.start().stderr


def test_apples_stub_is_never_run(shell):
    shell.be_a_mac()
    shell.program("../usr/bin/python3", 'echo opened > "$HOME/dialog"')
    assert shell.start().returncode == 1
    assert not (shell.home / "dialog").exists()


def test_a_terminal_under_rosetta_starts_again_natively(shell):
    shell.be_a_mac(terminal="x86_64")
    shell.program("arch", 'echo "$1"')
    assert shell.start().stdout == "-arm64\n"


@pytest.mark.parametrize(("answer", "fetches"), [("", True), ("n", False), (None, False)])
def test_python_is_fetched_with_uv_only_when_the_user_agrees(shell, answer, fetches):
    shell.python("../download")
    folder = '"$UV_PYTHON_INSTALL_DIR/cpython-3.12.9/bin"'
    shell.program("../uv", f'mkdir -p {folder} && cp "$HOME/download" {folder}/python3')
    shell.program("curl", """echo 'cp "$HOME/uv" "$UV_UNMANAGED_INSTALL"'""")
    result = shell.start(answer)
    assert ("cpython-3.12.9" in result.stdout) is fetches
    assert (result.returncode == 0) is fetches


def test_a_failed_fetch_says_so(shell):
    shell.program("uv", "exit 2")
    result = shell.start("y")
    assert result.returncode == 1 and "could not be fetched" in result.stderr


def test_a_named_python_is_used_or_refused(shell):
    shell.python("python3")
    shell.python("mine")
    assert shell.start(PLIMSOLL_PYTHON="mine").stdout == f"{shell.bin}/mine\n"
    assert "PLIMSOLL_PYTHON names missing" in shell.start(PLIMSOLL_PYTHON="missing").stderr
