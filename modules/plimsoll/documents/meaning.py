"""Ranks passages by how near they are in meaning to a question."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from plimsoll.core.work import Work
from plimsoll.documents.splitting import split
from plimsoll.engine.embeddings import Embeddings, Purpose

_AT_ONCE = 16


class Meanings:
    """Keeps the vectors of one index's passages, in memory."""

    def __init__(self) -> None:
        self._vectors: dict[tuple[str, int], NDArray[np.float32]] = {}  # by model and row

    def rank(
        self, question: str, passages: Mapping[int, str], embeddings: Embeddings, work: Work
    ) -> list[int]:
        """The keys of `passages`, nearest first; none if there is no embedding model."""
        if not (name := embeddings.default_name()):
            return []
        rows = [row for row, text in passages.items() if text.strip()]
        missing = [row for row in rows if (name, row) not in self._vectors]
        for first in range(0, len(missing), _AT_ONCE):
            work.report("Indexing the text by meaning", first / len(missing))
            some = missing[first : first + _AT_ONCE]
            found = _embed([passages[row] for row in some], "document", name, embeddings, work)
            self._vectors.update({(name, row): vectors for row, vectors in zip(some, found, strict=True)})
        [asked] = _embed([question], "query", name, embeddings, work)
        return sorted(rows, key=lambda row: -float((self._vectors[name, row] @ asked.T).max()))


def _embed(
    texts: list[str], purpose: Purpose, name: str, embeddings: Embeddings, work: Work
) -> list[NDArray[np.float32]]:
    """Unit vectors for each text: one, or several if it is too long for the model."""
    limit = embeddings.limit(name, work.cancel)

    def cut(text: str) -> list[str]:
        pieces = split(text, lambda piece: embeddings.count([piece], name, work.cancel, purpose)[0], limit)
        return [text[piece.start : piece.end] for piece in pieces]

    counts = embeddings.count(texts, name, work.cancel, purpose)
    groups = [[text] if count <= limit else cut(text) for text, count in zip(texts, counts, strict=True)]
    vectors = embeddings.embed(
        [piece for group in groups for piece in group], name, work.cancel, purpose
    ).vectors
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    vectors = (vectors / lengths).astype(np.float32, copy=False)
    return np.split(vectors, np.cumsum([len(group) for group in groups])[:-1])
