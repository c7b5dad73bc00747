"""Vectors for texts, from an embedding model that is loaded on demand beside the language models."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from plimsoll.catalog import Catalog
from plimsoll.core.errors import BadInput, InputTooLong, NoModel, PlimsollError, UnsuitableModel
from plimsoll.core.installation import Installation
from plimsoll.core.model import ModelFacts
from plimsoll.core.text import whole_characters
from plimsoll.core.work import Work
from plimsoll.engine.embedder import Embedder
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.planner import Planner
from plimsoll.engine.pool import Engine
from plimsoll.engine.room import Room
from plimsoll.loaders.embedding import MOST_INPUTS, batch_tokens, library_for
from plimsoll.options.load import LoadOptions

SUGGESTED_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
Purpose = Literal["query", "document"]  # some models put a prompt of their own before each


@dataclass(frozen=True)
class Embedded:
    vectors: NDArray[np.float32]  # a row for each input
    tokens: int
    model: str


class Embeddings:
    """Safe from any thread. A name that is not that of an embedding model means the default one."""

    def __init__(
        self,
        engine: Engine,
        room: Room,
        catalog: Catalog,
        loaders: Loaders,
        planner: Planner,
        flags: LoadOptions,
    ) -> None:
        self._engine = engine
        self._room = room
        self._catalog = catalog
        self._loaders = loaders
        self._planner = planner
        self._options = LoadOptions(threads=flags.threads, memory_budget=flags.memory_budget)

    def available(self) -> bool:
        return self._default() is not None

    def default_name(self) -> str | None:
        return facts.name if (facts := self._default()) else None

    def limit(self, name: str | None = None, cancel: threading.Event | None = None) -> int:
        """The most tokens in one input, as `count` counts them."""
        with self._use(name, cancel) as embedder:
            return embedder.limit

    def count(
        self,
        texts: Sequence[str],
        name: str | None = None,
        cancel: threading.Event | None = None,
        purpose: Purpose | None = None,
    ) -> list[int]:
        with self._use(name, cancel) as embedder:
            return [len(tokens) for tokens in _tokenize(embedder, texts, purpose, _work(cancel))]

    def embed(
        self,
        inputs: Sequence[str | Sequence[int]],
        name: str | None = None,
        cancel: threading.Event | None = None,
        purpose: Purpose | None = None,
    ) -> Embedded:
        """Token ids are taken as they are. Nothing is cut short: an overlong input raises InputTooLong."""
        if not inputs:
            raise BadInput("There is nothing to embed. Give at least one text.")
        if (empty := next((index for index, each in enumerate(inputs) if not len(each)), None)) is not None:
            raise BadInput(f"Input {empty} is empty, and an empty text has no embedding. Leave it out.")
        work = _work(cancel)
        with self._use(name, cancel) as embedder:
            rows = _tokenize(embedder, inputs, purpose, work)
            _check(rows, embedder)
            found: dict[int, NDArray[np.float32]] = {}
            for batch in _batches(rows, batch_tokens(embedder.limit)):
                work.check()
                vectors = embedder.call("embed", [rows[index] for index in batch], purpose)
                found.update(zip(batch, vectors, strict=True))
        vectors = np.stack([found[index] for index in range(len(rows))])
        if not np.isfinite(vectors).all():
            raise PlimsollError(
                f"{embedder.facts.name} gave vectors that are not numbers. It may be damaged."
            )
        return Embedded(vectors, sum(map(len, rows)), embedder.facts.name)

    @contextmanager
    def _use(self, name: str | None, cancel: threading.Event | None) -> Iterator[Embedder]:
        facts = self._find(name)
        with self._engine.lock:
            self._engine.require_places()
            embedder = next((each for each in self._live() if each.facts.path == facts.path), None)
            if not embedder:
                embedder = Embedder(facts, self._options, self._loaders, self._planner, self._room)
                self._engine.add_guest(embedder)
                embedder.start()
            self._engine.claim(embedder, 1)
        try:
            embedder.wait_until_ready(cancel)
            yield embedder
        finally:
            self._engine.release(embedder, 1)

    def _live(self) -> list[Embedder]:
        embedders = [guest for guest in self._engine.guests() if isinstance(guest, Embedder)]
        return [each for each in embedders if each.status().state in ("loading", "ready")]

    def _find(self, name: str | None) -> ModelFacts:
        facts = next((each.facts for each in self._live() if each.facts.name == name), None)
        facts = facts or (self._catalog.named(name) if name else None)
        if not facts or facts.kind != "embedding":
            # Failing a usable one, any: its own error says more than that there is none.
            facts = self._default() or next(iter(self._catalog.embedding_models()), None)
        if not facts:
            raise NoModel(
                "There is no embedding model on this computer. "
                f"Get one with: {Installation.locate().command('download', SUGGESTED_MODEL)}"
            )
        if facts.problem:
            raise UnsuitableModel(f"{facts.name} cannot be loaded. {facts.problem}")
        return facts

    def _default(self) -> ModelFacts | None:
        """The one that came first. Vectors of two models do not compare, so a new one must not take over."""
        models = [facts for facts in self._catalog.embedding_models() if not facts.problem]
        states = {library: self._loaders.state(library) for library in set(map(library_for, models))}
        usable = [facts for facts in models if (state := states[library_for(facts)]).usable or state.pending]
        return min(usable, key=_arrival, default=None)


def _arrival(facts: ModelFacts) -> float:
    try:
        return facts.path.lstat().st_mtime
    except OSError:
        return float("inf")


def _work(cancel: threading.Event | None) -> Work:
    return Work(cancel=cancel) if cancel else Work()


def _tokenize(
    embedder: Embedder, inputs: Sequence[str | Sequence[int]], purpose: Purpose | None, work: Work
) -> list[list[int]]:
    texts = [whole_characters(each) for each in inputs if isinstance(each, str)]
    encoded: list[list[int]] = []
    for start in range(0, len(texts), MOST_INPUTS):
        work.check()
        encoded += embedder.call("encode", texts[start : start + MOST_INPUTS], purpose)
    of_texts = iter(encoded)
    return [next(of_texts) if isinstance(each, str) else list(each) for each in inputs]


def _check(rows: list[list[int]], embedder: Embedder) -> None:
    for index, tokens in enumerate(rows):
        if len(tokens) > embedder.limit:
            raise InputTooLong(index, len(tokens), embedder.limit)
        if not tokens:
            raise BadInput(f"Input {index} has nothing that {embedder.facts.name} can read. Leave it out.")
        if min(tokens) < 0 or max(tokens) >= embedder.vocabulary_size:
            raise BadInput(
                f"Input {index} has a token id outside the vocabulary of {embedder.facts.name} "
                f"(0 to {embedder.vocabulary_size - 1:,}). Send text, or ids from this model's own tokenizer."
            )


def _batches(rows: list[list[int]], most_tokens: int) -> Iterator[list[int]]:
    """Indexes of rows of a like length, so that little is padding."""
    order = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
    start = 0
    while start < len(order):
        count = min(MOST_INPUTS, most_tokens // len(rows[order[start]]))
        yield order[start : start + count]
        start += count
