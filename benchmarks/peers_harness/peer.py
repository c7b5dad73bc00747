"""What every peer is asked, and what is recorded of its answer."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

Chat = list[dict[str, str]]

SLOTS = 8  # requests that each server may run at once


class PeerFailed(Exception):
    pass


@dataclass(frozen=True)
class Setup:
    model: Path
    other_model: Path | None
    threads: int
    context: int
    folder: Path  # temporary


@dataclass(frozen=True)
class Ask:
    chat: Chat
    tokens: int
    seed: int = 1
    temperature: float = 0.7

    @property
    def sampling(self) -> dict[str, float]:
        """Spelled out because the defaults differ. All three servers know these names."""
        cutoffs = {"top_k": 40, "top_p": 0.95, "min_p": 0}
        return cutoffs | {"temperature": self.temperature, "repeat_penalty": 1, "seed": self.seed}


@dataclass(frozen=True)
class Arrival:
    at: float
    text: str


@dataclass
class Reply:
    sent_at: float
    arrivals: list[Arrival] = field(default_factory=list)
    tokens: int = 0
    prompt_tokens: int | None = None
    cached_tokens: int | None = None

    @property
    def text(self) -> str:
        return "".join(arrival.text for arrival in self.arrivals)

    @property
    def first_token_seconds(self) -> float:
        return self.arrivals[0].at - self.sent_at

    @property
    def writing_speed(self) -> float:
        if len(self.arrivals) < 2:
            raise PeerFailed("The reply was too short to time.")
        return (self.tokens - 1) / (self.arrivals[-1].at - self.arrivals[0].at)


class Peer(Protocol):
    def ask(self, ask: Ask) -> Reply: ...
