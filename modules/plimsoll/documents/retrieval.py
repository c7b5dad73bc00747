"""Finds the passages that best match a question, by their words and, with a model for it, their meaning."""

import sqlite3
import threading
from collections.abc import Sequence
from typing import NamedTuple

from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.meaning import Meanings
from plimsoll.documents.splitting import split
from plimsoll.documents.terms import terms
from plimsoll.engine.embeddings import Embeddings

# Bytes, which hold about as much in any script.
_PASSAGE_SIZE = 900
_CANDIDATES = 24
_WEAKEST_MATCH = 0.3  # of the best one's score
_MOST_EMBEDDED = 1000  # of a longer text, only the best matches by words are embedded
_FUSION = 10  # reciprocal rank fusion: the lower, the more a first place counts
_MOST_TERMS = 200


class Stretch(NamedTuple):
    document: int
    start: int
    end: int


def stretches(documents: Sequence[Document]) -> list[Stretch]:
    return [
        Stretch(index, piece.start, piece.end)
        for index, document in enumerate(documents)
        for piece in split(document.text, lambda text: len(text.encode()), _PASSAGE_SIZE, overlap=0.15)
    ]


class Index:
    """In memory only. Any thread may search."""

    def __init__(self, documents: Sequence[Document], work: Work) -> None:
        self._documents = documents
        self._stretches = stretches(documents)
        self._meanings = Meanings()
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        # The terms are our own, since FTS5's tokenizers take a Chinese sentence for one word, and its
        # trigrams cannot find a word of two characters. `ascii` leaves them as they are.
        self._connection.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(terms, content='', tokenize='ascii')"
        )
        for row in range(len(self._stretches)):
            if row % 500 == 499:
                work.report("Indexing the text", row / len(self._stretches))
            self._connection.execute(
                "INSERT INTO passages (rowid, terms) VALUES (?, ?)", (row, " ".join(terms(self._text(row))))
            )

    def search(self, question: str, earlier: str, embeddings: Embeddings | None, work: Work) -> list[Stretch]:
        """Best first. `earlier` is the question before, which a follow-up may lean on."""
        scores = self._by_words(question)
        for row, score in self._by_words(earlier).items():
            scores[row] = scores.get(row, 0) + score / 4
        matches = sorted(scores.items(), key=lambda match: -match[1])
        rankings = [[row for row, score in matches if score >= matches[0][1] * _WEAKEST_MATCH]]
        if embeddings:
            is_short = len(self._stretches) <= _MOST_EMBEDDED
            rows = range(len(self._stretches)) if is_short else [row for row, _ in matches[:200]]
            rankings.append(
                self._meanings.rank(question, {row: self._text(row) for row in rows}, embeddings, work)
            )
        fused: dict[int, float] = {}
        for ranking in rankings:
            for rank, row in enumerate(ranking[:_CANDIDATES]):
                fused[row] = fused.get(row, 0) + 1 / (_FUSION + rank)
        return [self._stretches[row] for row in sorted(fused, key=lambda row: -fused[row])]

    def _text(self, row: int) -> str:
        document, start, end = self._stretches[row]
        return self._documents[document].text[start:end]

    def _by_words(self, question: str) -> dict[int, float]:
        # A term is letters and digits only, so in quotes it can never be query syntax.
        query = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms(question)))[:_MOST_TERMS])
        if not query:
            return {}
        with self._lock:
            return dict(
                self._connection.execute(
                    "SELECT rowid, -rank FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?",
                    (query, _MOST_EMBEDDED),
                )
            )
