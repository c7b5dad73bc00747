"""What an extension may ask of Plimsoll."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from plimsoll.extension.providers import Worker
from plimsoll.extension.values import Message


@dataclass(frozen=True)
class Model:
    name: str
    loader: str
    context: int  # tokens
    adapters: tuple[str, ...] = ()  # their names


class Stream(Protocol):
    """Iterate over it once, for each new piece of text. A failure raises Problem."""

    text: str  # so far
    notes: tuple[str, ...]  # once it has ended: sentences for the user, such as why it was cut short
    seed: int | None

    def __iter__(self) -> Iterator[str]: ...

    def stop(self) -> None:
        """From any thread."""


class Handle(Protocol):
    """Safe from any thread. What needs a model raises Problem if there is none."""

    @property
    def folder(self) -> Path:
        """The extension's own storage, in the user's data folder."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """What is saved, over the defaults that it declared."""

    def save_settings(self, **changes: Any) -> None:
        """Values of JSON's types, declared or not."""

    @property
    def model(self) -> Model | None:
        """The one that is loaded."""

    def presets(self) -> list[str]: ...

    def options(self, preset: str | None = None) -> dict[str, Any]:
        """The sampling options that `generate` starts from: the preset's, or else the page's."""

    def generate(self, prompt: str | Sequence[Message], preset: str | None = None, **options: Any) -> Stream:
        """Continues a text or answers a conversation. No hook sees it, and nothing is cut to make it fit."""

    def render(self, messages: Sequence[Message]) -> str:
        """By the model's chat template, up to where the reply begins."""

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]: ...

    def decode(self, tokens: Sequence[int], skip_special_tokens: bool = True) -> str: ...

    def call(self, worker: Worker, method: str, *arguments: Any) -> Any:
        """Loads it if need be. JSON's types, bytes and NumPy arrays may pass. A failure raises Problem."""

    def notify(self, text: str) -> None:
        """Tells the user, in the terminal and on the Extensions tab."""

    def withdraw(self, text: str) -> None:
        """Takes a notice that has ceased to be true off the Extensions tab."""
