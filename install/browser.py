"""Finds or installs a browser for the tests."""

import os
import shutil
from pathlib import Path

from install.commands import Task
from install.errors import SetupError
from install.installer import Installer

_BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_SYSTEM_INSTALLS = {
    "apt-get": "apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -y chromium",
    "dnf": "dnf install -y chromium",
    "pacman": "pacman -S --noconfirm --needed chromium",
    "zypper": "zypper --non-interactive install chromium",
}


def ensure_browser(installer: Installer) -> str | None:
    """Its path, or None for Playwright's own."""
    if chosen := os.environ.get("PLIMSOLL_TEST_BROWSER"):
        if not (path := shutil.which(chosen)):
            raise SetupError(
                f"PLIMSOLL_TEST_BROWSER names {chosen}, which is not a program. Correct or unset it."
            )
        return str(Path(path).absolute())
    if not _installed_browser():
        installer.run_step("browser", lambda task: _install_browser(installer, task))
    return _installed_browser()


def _installed_browser() -> str | None:
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


def _install_browser(installer: Installer, task: Task) -> None:
    playwright = (installer.checkout.python, "-m", "playwright")
    is_root = os.geteuid() == 0
    try:
        task.run("Fetching a browser for the tests", *playwright, "install", "chromium")
    except SetupError as failure:
        script = next((script for tool, script in _SYSTEM_INSTALLS.items() if shutil.which(tool)), None)
        if not (is_root and script):
            raise SetupError(
                f"{failure} Install Chromium, or name one in PLIMSOLL_TEST_BROWSER."
            ) from failure
        task.run("Installing Chromium with the system's package manager", "/bin/sh", "-c", script)
    else:
        if is_root and shutil.which("apt-get"):
            task.run("Installing the browser's libraries", *playwright, "install-deps", "chromium")
