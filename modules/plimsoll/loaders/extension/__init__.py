"""The light half of a loader that an extension adds, and what stands for a loader in a worker's plan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from plimsoll.core.errors import PlimsollError
from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import Layer, ModelShape
from plimsoll.extension.providers import Needs
from plimsoll.loaders.light import Loader
from plimsoll.loaders.state import LoaderState

# Comes before the words of a fault in the extension's code, however they get from a child to the app.
FAULT_MARK = "The extension's code failed: "


class Owner(Protocol):
    """An extension, as the engine knows it."""

    name: str
    problem: str | None

    @property
    def is_running(self) -> bool: ...

    def fail(self, place: str, fault: str) -> None: ...


def is_foreign(facts: ModelFacts) -> bool:
    """Whether it is a file that only an extension knows. Its format is then its ending."""
    return facts.format.startswith(".")


def shape_of(needs: Needs) -> ModelShape:
    return ModelShape((Layer(needs.memory, cache_values=needs.per_token),), 0, 0)


@dataclass(eq=False)
class ExtensionLoader(Loader):
    name: str
    owner: Owner
    endings: tuple[str, ...]
    needs: Callable[[Path], Needs | None]  # raises only PlimsollError
    package: str
    environment: Mapping[str, str]
    notice: str = ""

    def __post_init__(self) -> None:
        self.cost_package = __name__
        self.libraries: Mapping[str, str] = {}
        self.option_names: tuple[str, ...] = ("n_ctx", "n_batch", "threads", "n_seq")

    @property
    def state(self) -> LoaderState:
        return LoaderState(self.name, True, f"From the extension {self.owner.name}.", notice=self.notice)

    def refusal(self, facts: ModelFacts) -> str | None:
        try:
            self.measure(facts)
        except PlimsollError as error:
            return str(error)
        return None

    def preference(self, facts: ModelFacts, hardware: Hardware) -> tuple[int, str]:
        """Switching an extension on must not move a model off the loader that it has run on."""
        return 3 if facts.format in self.endings else -1, f"The extension {self.owner.name} reads it."

    def measure(self, facts: ModelFacts) -> tuple[ModelFacts, ModelShape]:
        """Raises PlimsollError for a model that it does not read."""
        if not (needs := self.needs(facts.path)):
            raise PlimsollError(
                f"The {self.name} loader does not read {facts.name}. Leave the loader automatic."
            )
        return replace(facts, trained_context=needs.context or facts.trained_context), shape_of(needs)

    def blame(self, message: str) -> str:
        """Switches the extension off if `message` tells of its fault. Gives what to tell the user."""
        if fault := message.partition(FAULT_MARK)[2].partition("\n")[0]:
            self.owner.fail(f"its loader {self.name}", fault)
            return self.owner.problem or message
        return message


class WorkerHolder(Loader):
    """It bears the extension's name, and loads no language model."""

    package = __name__
    option_names: tuple[str, ...] = ()

    def __init__(self, name: str) -> None:
        self.name = name
        self.libraries: Mapping[str, str] = {}
        self.environment: Mapping[str, str] = {}

    def refusal(self, facts: ModelFacts) -> str | None:
        return None

    def preference(self, facts: ModelFacts, hardware: Hardware) -> tuple[int, str]:
        return 0, f"The extension {self.name} asked for it."
