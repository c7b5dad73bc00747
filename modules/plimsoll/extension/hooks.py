"""The hooks. An extension writes those it needs, with the arguments it needs. None changes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import pluggy

from plimsoll.extension.handle import Handle
from plimsoll.extension.providers import Loader, Reader
from plimsoll.extension.values import Changed, Context, Function, LogitsProcessor, Message, Setting, View

if TYPE_CHECKING:
    from fastapi import APIRouter

PROJECT = "plimsoll"
hook = pluggy.HookimplMarker(PROJECT)
_spec = pluggy.HookspecMarker(PROJECT)


class Hooks(Protocol):
    @_spec
    def settings(self, app: Handle) -> Sequence[Setting] | None:
        """Asked once, before `setup`."""

    @_spec
    def setup(self, app: Handle) -> None:
        """When it is switched on."""

    @_spec
    def teardown(self, app: Handle) -> None:
        """When it is switched off, or Plimsoll stops."""

    @_spec
    def views(self, app: Handle) -> Sequence[View] | None:
        """Tabs and panels."""

    @_spec
    def css(self, app: Handle) -> str | None:
        """For the whole page."""

    @_spec
    def js(self, app: Handle) -> str | None:
        """Runs once the page is drawn."""

    @_spec
    def change_history(
        self, app: Handle, history: list[Message], context: Context
    ) -> Sequence[Message] | None:
        """For this reply only: the stored chat stays as it is."""

    @_spec
    def change_options(
        self, app: Handle, options: dict[str, Any], context: Context
    ) -> Mapping[str, Any] | None:
        """Returns those that are to change."""

    @_spec
    def change_input(self, app: Handle, text: str, context: Context) -> str | Changed | None:
        """A message that has just been sent, or a raw text."""

    @_spec
    def change_prompt(self, app: Handle, prompt: str, context: Context) -> str | None:
        """As the model will read it."""

    @_spec
    def write_reply(self, app: Handle, prompt: str, context: Context) -> Iterable[str] | None:
        """Pieces of a reply, in place of the model's. The first extension that returns some wins."""

    @_spec
    def logits_processors(self, app: Handle, context: Context) -> Sequence[LogitsProcessor] | None:
        """They come before the samplers, on every loader."""

    @_spec
    def change_output(self, app: Handle, text: str, context: Context) -> str | Changed | None:
        """The reply, once it has ended."""

    @_spec
    def functions(self, app: Handle) -> Sequence[Function] | None:
        """Asked before each reply in Chat."""

    @_spec
    def readers(self, app: Handle) -> Sequence[Reader] | None:
        """Asked for each file that is read as a document."""

    @_spec
    def loaders(self, app: Handle) -> Sequence[Loader] | None:
        """Asked once, and again when its settings have changed."""

    @_spec
    def routes(self, app: Handle, router: "APIRouter") -> None:
        """Adds to a FastAPI router, which the API serves under /extensions/NAME."""

    @_spec
    def page_routes(self, app: Handle, router: "APIRouter") -> None:
        """As `routes`, but served with the page and behind its login, for the extension's script."""
