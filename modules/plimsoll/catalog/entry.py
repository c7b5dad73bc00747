"""A place that may hold a model."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    source: str
    problem: str | None = None  # known without opening `path`
    projector: Path | None = None  # where it does not lie beside the model
