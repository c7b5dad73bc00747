"""Tries a loader's libraries in a short-lived process, where even a crash harms nothing."""

import contextlib
import hashlib
import importlib
import importlib.metadata
import importlib.util
import json
import os
from dataclasses import asdict
from pathlib import Path

from plimsoll import __version__
from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically
from plimsoll.core.hardware import Hardware
from plimsoll.core.installation import Installation
from plimsoll.core.setup_status import PartStatus
from plimsoll.loaders.light import Finding, Loader
from plimsoll.loaders.state import LoaderState
from plimsoll.processes.service import Service

_TIME_LIMIT_SECONDS = 300
_DEVICE_NAMES = {"cuda": "CUDA", "rocm": "ROCm"}


class Prober:
    def __init__(self, hardware: Hardware, cache: Path | None) -> None:
        self._hardware = hardware
        self._cache = cache
        self._services: list[Service] = []

    def check(self, loader: Loader, part: PartStatus | None) -> LoaderState:
        importlib.invalidate_caches()  # the set-up program may have installed it just now
        versions = installed_versions(*loader.libraries.values())
        setup_says = part.message if part else ""
        installation = Installation.locate()
        if missing := [name for name in loader.libraries.values() if name not in versions]:
            cure = f"Run `{installation.installing(loader.name)}` to install it."
            reason = setup_says or f"{missing[0]} is not installed. {cure}"
            return LoaderState(loader.name, False, reason, versions=versions)
        try:
            finding = self._finding(loader, versions)
        except (PlimsollError, TimeoutError) as error:
            cause = " ".join(str(error).split()).rstrip(".") or "no answer in five minutes"
            afresh = f"Delete .venv and run {installation.command()}"
            cure = afresh if installation.is_by_script else "Reinstall it with pip"
            reason = f"It is installed but does not start ({cause}). {cure}."
            return LoaderState(loader.name, False, reason, versions=versions)
        devices = " and ".join(_DEVICE_NAMES.get(device, device.title()) for device in finding.devices)
        if self._hardware.gpus and not finding.devices and not setup_says:
            rebuild = f"run {installation.command('setup')}"
            cure = rebuild if installation.is_by_script else "install a build for that GPU with pip"
            setup_says = (
                f"This build of {loader.name} cannot use the {self._hardware.gpus[0].name}. "
                f"Check the GPU's driver, then {cure}."
            )
        return LoaderState(
            loader.name,
            usable=True,
            reason=f"Runs on {devices or 'the CPU'}.",
            notice=setup_says,
            devices=finding.devices,
            other_gpus=finding.other_gpus,
            metal_limit_bytes=finding.metal_limit_bytes,
            versions={**finding.versions, **versions},
        )

    def close(self) -> None:
        for service in self._services:
            service.close()

    def _finding(self, loader: Loader, versions: dict[str, str]) -> Finding:
        """Only a success is remembered, and only for these very files and this hardware."""
        remembered = self._cache / "probes" / f"{self._key(loader, versions)}.json" if self._cache else None
        if remembered:
            with contextlib.suppress(OSError, ValueError, KeyError):
                values = json.loads(remembered.read_bytes())
                return Finding(tuple(values["devices"]), values["versions"], values["metal_limit_bytes"])
        service = Service(f"{__name__}:_Probe", role="Its trial process", environment=loader.environment)
        self._services.append(service)
        try:
            finding: Finding = service.call("run", loader.package, timeout=_TIME_LIMIT_SECONDS)
        finally:
            service.close()
        # A GPU that could not be reached may be within reach next time, as after a driver's update.
        # Figures of memory change, too.
        changes = (
            finding.metal_limit_bytes or finding.other_gpus or (self._hardware.gpus and not finding.devices)
        )
        if remembered and not changes:
            with contextlib.suppress(PlimsollError):
                write_atomically(remembered, json.dumps(asdict(finding)))
        return finding

    def _key(self, loader: Loader, versions: dict[str, str]) -> str:
        specs = map(importlib.util.find_spec, loader.libraries)
        files = [
            (spec.origin, Path(spec.origin).stat().st_mtime_ns) for spec in specs if spec and spec.origin
        ]
        gpus = [gpu.name for gpu in self._hardware.gpus]
        facts = [__version__, loader.name, versions, files, self._hardware.cpu, gpus]
        return hashlib.sha256(repr([*facts, os.environ.get("CUDA_VISIBLE_DEVICES")]).encode()).hexdigest()[
            :24
        ]


def installed_versions(*distributions: str) -> dict[str, str]:
    versions = {}
    for name in distributions:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


class _Probe:
    def run(self, package: str) -> Finding:
        finding: Finding = importlib.import_module(f"{package}.probe").probe()
        return finding
