"""Gets a starter in the best form that this computer can run, with as little downloading as may be."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from plimsoll.catalog.hub.files import NotOffered
from plimsoll.catalog.starters import Starter
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work

_log = logging.getLogger(__name__)
_QUANT = "Q8_0"

WaitForLoader = Callable[[str, Work], bool]


class _Catalog(Protocol):
    def find(self, name: str) -> ModelFacts: ...
    def resolve(self, name: str, work: Work) -> ModelFacts: ...
    def convert(self, source: str, output: Path | None, quant: str | None, work: Work) -> ModelFacts: ...


def fetch_starter(
    starter: Starter, catalog: _Catalog, models: Path, work: Work, wait_for_loader: WaitForLoader
) -> ModelFacts:
    def converted(source: str) -> Path:
        return models / f"{source.rpartition('/')[2]}-{_QUANT}.gguf"

    def is_here(name: str) -> bool:
        try:
            return not catalog.find(name).problem
        except PlimsollError:
            return False

    earlier_conversions = [str(converted(source)) for source in starter.sources if ":" not in source]
    present = list(filter(is_here, [*earlier_conversions, *starter.sources]))
    unrunnable: ModelFacts | None = None
    refusals = []
    for source in dict.fromkeys([*present, *starter.sources]):
        if unrunnable and ":" in source:
            continue
        try:
            facts = catalog.resolve(source, work)
        except NotOffered as error:
            refusals.append(error)
            continue
        if facts.format != "gguf":
            if not (wait_for_loader("llama.cpp", work) and wait_for_loader("transformers", work)):
                return facts
            try:
                return catalog.convert(source, converted(source), _QUANT, work)
            except Cancelled:
                raise
            except PlimsollError as error:
                _log.warning("%s runs unconverted, which is slower. %s", starter.title, error)
                return facts
        if wait_for_loader("llama.cpp", work):
            return facts
        unrunnable = facts
    if unrunnable:
        return unrunnable  # loading it says what is wrong with llama.cpp
    raise PlimsollError(f"{starter.title} could not be fetched; try another starter. {refusals[0]}")
