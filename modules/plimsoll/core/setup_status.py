"""What the set-up program (install/) says of each loader's libraries, which it may still be installing."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil


@dataclass(frozen=True)
class PartStatus:
    state: Literal["installing", "ready", "failed", "unsupported"]
    # Installing: what it is doing. Failed or unsupported: the cause and the cure.
    # Ready: empty, or something to announce, such as a CPU-only build beside a GPU.
    message: str = ""


def read_setup_status(environment: Path | None = None) -> dict[str, PartStatus]:
    """By loader name. Empty in an environment that the set-up program did not make."""
    try:
        record = json.loads(((environment or Path(sys.prefix)) / "plimsoll-setup.json").read_bytes())
    except (OSError, ValueError):
        return {}
    parts = {name: PartStatus(part["state"], part["message"]) for name, part in record["parts"].items()}
    if _is_running(record["pid"]):
        return parts
    interrupted = PartStatus("failed", "Its installation was interrupted. Run ./start.sh again to finish it.")
    return {name: interrupted if part.state == "installing" else part for name, part in parts.items()}


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
