"""Names a stretch of a document as a reader would look it up."""

from collections.abc import Sequence

from plimsoll.documents.document import Document
from plimsoll.documents.task import Passage


def passage_at(
    documents: Sequence[Document], index: int, start: int, end: int, part: int | None = None
) -> Passage:
    """By its pages, or else its part (counted from 0), or else its lines."""
    document = documents[index]
    if pages := document.pages(start, end):
        where = _range("p.", "pp.", *pages)
    elif part is not None:
        where = f"part {part + 1}"
    else:
        first = document.text.count("\n", 0, start) + 1
        where = _range("line", "lines", first, first + document.text[start:end].rstrip().count("\n"))
    return Passage(index, start, end, pages, f"{document.name}, {where}")


def whole(documents: Sequence[Document], index: int) -> Passage:
    document = documents[index]
    return Passage(index, 0, len(document.text), document.pages(0, len(document.text)), document.name)


def _range(one: str, many: str, first: int, last: int) -> str:
    return f"{one} {first}" if first == last else f"{many} {first}–{last}"
