"""The two ways in which a template can fail."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Refused:
    """It raised an error on this conversation, and may take another."""

    reason: str


@dataclass(frozen=True)
class Broken:
    """It does not compile, or it went past a limit."""

    reason: str
