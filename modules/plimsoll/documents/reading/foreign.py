"""An extension's reader, in the reading process."""

import itertools
import json
from collections.abc import Iterable
from dataclasses import dataclass

from plimsoll.core.errors import PlimsollError
from plimsoll.core.extension_code import ExtensionCode
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.reading.cleaning import clean_text
from plimsoll.documents.reading.limits import check_characters
from plimsoll.plugins.faults import describe_fault


class ReaderFault(PlimsollError):
    """The extension is at fault, and not the file."""


@dataclass(frozen=True)
class ForeignParser:
    code: ExtensionCode
    settings: str  # JSON

    def __call__(self, name: str, data: bytes, encoding: str | None, work: Work) -> Document:
        try:
            found = self.code.load()(json.loads(self.settings), name, data)
            if not isinstance(found, str):
                return _from_pages(name, found, work)
            check_characters(name, len(found))
            return Document(name, clean_text(found))
        except PlimsollError as problem:
            words = describe_fault(problem, None)
            raise PlimsollError(words if name in words else f"{name}: {words}") from None
        except BaseException as error:  # such as SystemExit; a child gets no KeyboardInterrupt from outside
            raise ReaderFault(describe_fault(error, self.code.folder)) from None


def _from_pages(name: str, pages: object, work: Work) -> Document:
    if isinstance(pages, bytes | dict) or not isinstance(pages, Iterable):
        raise TypeError(f"it gave {type(pages).__name__} where a text or pages were wanted")
    texts, characters = list[str](), 0
    for page in pages:
        if not isinstance(page, str):
            raise TypeError(f"it gave {type(page).__name__} where a page's text was wanted")
        text = clean_text(page).strip()
        texts.append(f"{text}\n\n" if text else "")
        check_characters(name, characters := characters + len(texts[-1]))
        work.report(f"Read page {len(texts):,}")
    return Document(name, "".join(texts).rstrip(), (0, *itertools.accumulate(map(len, texts[:-1]))))
