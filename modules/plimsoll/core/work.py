"""How slow work (loading, downloading, converting) reports, and learns that it should stop."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from plimsoll.core.errors import Cancelled


@dataclass(frozen=True)
class Stage:
    label: str  # such as "Downloading model.gguf"
    fraction: float | None = None  # 0 to 1, where it can be told


@dataclass(frozen=True)
class Work:
    on_stage: Callable[[Stage], None] = lambda stage: None
    cancel: threading.Event = field(default_factory=threading.Event)

    def report(self, label: str, fraction: float | None = None) -> None:
        """Tells whoever watches, and raises Cancelled if they have asked to stop."""
        self.check()
        self.on_stage(Stage(label, fraction))

    def check(self) -> None:
        if self.cancel.is_set():
            raise Cancelled("Stopped.")
