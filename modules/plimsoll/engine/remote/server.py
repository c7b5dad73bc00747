"""A server that has answered: its kind, and its models."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass

from plimsoll.core.errors import PlimsollError
from plimsoll.engine.remote.address import Address
from plimsoll.engine.remote.dialects import recognise
from plimsoll.engine.remote.dialects.openai import Dialect
from plimsoll.engine.remote.dialects.shapes import Json, list_in, text_in
from plimsoll.engine.remote.faults import Refusal
from plimsoll.engine.remote.link import Link

_ADVICE = "Check the URL: that of an OpenAI-compatible server usually ends in /v1."


@dataclass(frozen=True, eq=False)
class Server:
    dialect: Dialect
    entries: Mapping[str, Json]  # by the server's own names

    @classmethod
    def at(cls, link: Link, cancel: threading.Event) -> "Server":
        address = link.address
        try:
            answer = link.ask(f"{address.url}/models", cancel)
        except Refusal as refusal:
            raise PlimsollError(f"{refusal} {_ADVICE}") from None
        if not (isinstance(answer, list) or (isinstance(answer, dict) and "data" in answer)):
            raise PlimsollError(f"{address.url}/models is not a list of models. {_ADVICE}")
        listed = answer if isinstance(answer, list) else list_in(answer, "data")
        entries = {
            name: entry
            for entry in listed
            if (name := text_in(entry, "id")) and name.isprintable() and entry.get("kind") != "embedding"
        }
        if not entries:
            raise PlimsollError(
                f"{address.host} has no model that writes text. Give it one, and connect again."
            )
        return cls(recognise(link, list(entries.values()), cancel), entries)

    @property
    def address(self) -> Address:
        return self.dialect.link.address

    def full_name(self, model: str) -> str:
        """With its host, so that it is never taken for a model on this computer."""
        return f"{model}@{self.address.host}"

    def model_called(self, full_name: str) -> str | None:
        model, _, host = full_name.rpartition("@")
        return model if host == self.address.host and model in self.entries else None
