"""`./start.sh test`: installs what the checks need, and runs them all."""

import os
import signal
import subprocess
from pathlib import Path

from install import extensions
from install.browser import ensure_browser
from install.errors import Stopped
from install.installer import Installer

_CHECKS = "checks"
_LINTERS = (("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",))


def run_checks(installer: Installer, pytest_arguments: list[str]) -> int:
    checkout = installer.checkout
    environment = {**os.environ, "PATH": f"{checkout.python.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    failed = [f"installing {name}" for name in _install_for_extensions(installer)]
    if browser := _install_needs(installer):
        environment["PLIMSOLL_TEST_BROWSER"] = browser
    # Tests of a missing loader would skip, and all would look well.
    for loader, message in installer.record.failures().items():
        installer.terminal.say(f"{loader} is not installed. {message}")
        failed.append(f"installing {loader}")
    commands: dict[str, tuple[str, ...]] = {" ".join(linter): linter for linter in _LINTERS}
    commands["pytest"] = ("pytest", *anchor_paths(pytest_arguments, Path.cwd(), checkout.root))
    for name, command in commands.items():
        installer.terminal.say(f"== {name}")
        if _run(command, checkout.root, environment):
            failed.append(name)
    installer.terminal.say(f"Failed: {', '.join(failed)}." if failed else "All checks passed.")
    return 1 if failed else 0


def _install_for_extensions(installer: Installer) -> list[str]:
    """Gives those that failed."""
    installer.wait_for_turn()
    checkout = installer.checkout
    wanted = extensions.pending(checkout, installer.record, extensions.with_needs(checkout))
    failed = extensions.install(installer, wanted)
    installer.lock.release()
    return failed


def _install_needs(installer: Installer) -> str | None:
    installer.wait_for_turn()
    key = installer.checkout.pins_digest
    if installer.record.step_key(_CHECKS) != key:
        installer.run_step(
            _CHECKS, lambda task: installer.packages.install_list(task, "Installing the checks", _CHECKS)
        )
        installer.record.set_step(_CHECKS, key)
    browser = ensure_browser(installer)
    installer.lock.release()
    return browser


def anchor_paths(arguments: list[str], working_folder: Path, root: Path) -> list[str]:
    """pytest runs in the checkout, so paths given from another folder are made absolute."""
    if working_folder == root:
        return arguments

    def is_path(argument: str, before: str) -> bool:
        file = argument.partition("::")[0]
        return bool(file) and before not in ("-k", "-m") and (working_folder / file).exists()

    pairs = zip(arguments, ["", *arguments], strict=False)
    return [
        f"{working_folder / argument}" if is_path(argument, before) else argument
        for argument, before in pairs
    ]


def _run(command: tuple[str, ...], root: Path, environment: dict[str, str]) -> int:
    process = subprocess.Popen(command, cwd=root, env=environment)
    try:
        return process.wait()
    except Stopped as stop:
        # Ctrl-C has reached it already. SIGINT lets pytest stop the servers that its tests started.
        if stop.signal_number != signal.SIGINT or not os.isatty(0):
            process.send_signal(signal.SIGINT)
        process.wait()
        raise
