"""The list of loaders, and the choice among them."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass

from plimsoll.core.errors import PlimsollError
from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.extension import ExtensionLoader
from plimsoll.loaders.light import Loader
from plimsoll.loaders.llama_cpp import LlamaCppLoader
from plimsoll.loaders.mlx import MlxLoader
from plimsoll.loaders.state import LoaderState
from plimsoll.loaders.transformers import TransformersLoader
from plimsoll.options.remote import REMOTE


def all_loaders() -> dict[str, Loader]:
    loaders: list[Loader] = [LlamaCppLoader(), TransformersLoader(), MlxLoader()]
    return {loader.name: loader for loader in loaders}


def loader_named(name: str, loaders: Mapping[str, Loader]) -> Loader:
    if name in loaders:
        return loaders[name]
    if name == REMOTE:
        raise PlimsollError(
            "A remote server loads its own models. Connect to one on the Model tab, or give "
            "--loader remote --remote-url URL when you start Plimsoll, `batch` or `summarize`."
        )
    nearest = difflib.get_close_matches(name, loaders, n=1)
    advice = f"Did you mean {nearest[0]}?" if nearest else "If it is an extension's, switch that on."
    raise PlimsollError(f"There is no loader {name}. {advice} The choices are auto, {', '.join(loaders)}.")


@dataclass(frozen=True)
class Choice:
    loader: str
    why: str
    added: ExtensionLoader | None = None  # the loader itself, if it is an extension's


def choose_loader(
    facts: ModelFacts,
    requested: str | None,
    hardware: Hardware,
    states: Mapping[str, LoaderState],
    loaders: Mapping[str, Loader] | None = None,
) -> Choice:
    """A loader that is still pending counts as usable."""
    if facts.problem:
        raise PlimsollError(f"{facts.name} cannot be loaded. {facts.problem}")
    if facts.kind == "embedding":
        raise PlimsollError(
            f"{facts.name} is an embedding model, which writes no text. Choose a language model."
        )
    loaders = loaders or all_loaders()
    candidates = [loader_named(requested, loaders)] if requested else list(loaders.values())
    readers = [loader for loader in candidates if not loader.refusal(facts)]
    if not readers:
        nearest = max(candidates, key=lambda loader: loader.preference(facts, hardware)[0])
        raise PlimsollError(nearest.refusal(facts))
    readers.sort(key=lambda loader: -loader.preference(facts, hardware)[0])
    best = readers[0]
    unusable = f"{best.name} cannot be used: {states[best.name].reason}"
    for loader in readers:
        if states[loader.name].usable or states[loader.name].pending:
            why = loader.preference(facts, hardware)[1] if loader is best else unusable
            added = loader if isinstance(loader, ExtensionLoader) else None
            return Choice(loader.name, "It was asked for." if requested else why, added)
    raise PlimsollError(f"{facts.name} needs {best.name}, and {unusable}")
