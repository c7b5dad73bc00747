"""The short list of models that is offered to someone who has none."""

import tomllib
from dataclasses import dataclass
from importlib import resources

from plimsoll.core.hardware import Hardware
from plimsoll.core.units import GIB

# Firmware and the kernel keep some, so a "16 GB" computer reports less.
_REPORTED_SHARE = 0.9


@dataclass(frozen=True)
class Starter:
    id: str
    title: str
    blurb: str
    download_bytes: int  # of the first source
    min_ram_bytes: int
    sources: tuple[str, ...]  # hub ids, tried in order
    needs_gpu: bool = False  # too slow on a CPU to be a good first model


def all_starters() -> list[Starter]:
    """The most capable first."""
    records = tomllib.loads(resources.files(__package__).joinpath("starters.toml").read_text("utf-8"))
    return [
        Starter(
            id=record["id"],
            title=record["title"],
            blurb=record["blurb"],
            download_bytes=round(record["download_gb"] * 1e9),
            min_ram_bytes=record["min_ram_gib"] * GIB,
            sources=tuple(record["sources"]),
            needs_gpu=record.get("needs_gpu", False),
        )
        for record in records["starter"]
    ]


def starters_for(hardware: Hardware) -> list[Starter]:
    """Those that fit, the recommended one first. Never empty."""
    graphics_bytes = sum(gpu.total_bytes for gpu in hardware.gpus)
    fitting = [
        starter
        for starter in all_starters()
        if hardware.ram_total_bytes >= starter.min_ram_bytes * _REPORTED_SHARE
    ]
    return sorted(fitting, key=lambda starter: starter.needs_gpu and graphics_bytes < starter.download_bytes)
