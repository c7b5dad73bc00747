"""Asks the package index for the newest versions of a loader's libraries, and of what those need."""

import json
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Final

from install.checkout import APP
from install.commands import Task
from install.installer import Installer
from install.llama_wheels import PACKAGE as LLAMA
from install.trial import normalised, with_versions

# PyTorch stays, since its build is chosen for the computer and it brings no new architecture.
LIBRARIES: Final[Mapping[str, tuple[str, ...]]] = {
    "llama.cpp": (LLAMA,),
    "transformers": ("transformers",),
    "mlx": ("mlx", "mlx-lm"),
}


def find_newest(installer: Installer, task: Task, loaders: Collection[str]) -> tuple[dict[str, str], str]:
    """The versions that differ from those installed, and the line that pins llama.cpp's source."""
    checkout, versions = installer.checkout, dict[str, str]()
    llama_source = checkout.trial.llama_source()
    if "llama.cpp" in loaders:
        installer.packages.install_list(task, "Installing the tools that build llama.cpp", "compile")
        for found in _would_install(installer, task, "--upgrade", "--no-deps", f"--no-binary={LLAMA}", LLAMA):
            versions[LLAMA] = found["metadata"]["version"]
            digest = found["download_info"]["archive_info"]["hashes"]["sha256"]
            llama_source = f"{LLAMA}=={versions[LLAMA]} --hash=sha256:{digest}\n"
    others = [loader for loader in loaders if loader != "llama.cpp"]
    names = [
        name for loader in others for name in LIBRARIES[loader] if installer.packages.has(_file_name(name))
    ]
    if newest := _versions(
        _would_install(installer, task, "--upgrade", "--no-deps", *names) if names else []
    ):
        # With the app's own list, so that nothing that it needs is broken on the way.
        lines = [line for name in (APP, *others) for line in checkout.requirements[name]]
        wanted = [with_versions(line, newest) for line in lines]
        wanted += [f"{name}=={version}" for name, version in newest.items()]
        versions |= _versions(_would_install(installer, task, *wanted))
    return versions, llama_source


def _would_install(installer: Installer, task: Task, *arguments: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        options = ("--dry-run", "--no-build-isolation", "--report", report)
        installer.packages.pip(task, "Looking for newer libraries", "install", *options, *arguments)
        return list(json.loads(report.read_bytes())["install"])


def _versions(found: list[dict[str, Any]]) -> dict[str, str]:
    return {normalised(each["metadata"]["name"]): each["metadata"]["version"] for each in found}


def _file_name(package: str) -> str:
    return package.replace("-", "_")
