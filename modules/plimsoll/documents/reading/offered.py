"""Reading a file with the reader that an extension offers for its ending."""

from functools import partial
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.reading.apart import read_apart
from plimsoll.documents.reading.foreign import ForeignParser, ReaderFault
from plimsoll.extension.providers import Reader
from plimsoll.plugins.extension import Extension, list_of
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.offers import checked_code, checked_endings, checked_settings

_HOOK = "readers"


def read_as_offered(extensions: Extensions, name: str, data: bytes, work: Work) -> Document | None:
    """None if no extension reads such files. The first that does wins, also over our own readers."""
    for extension in extensions.having(_HOOK):
        for endings, parser in extension.call(_HOOK, partial(_checked, extension)) or ():
            if not name.lower().endswith(endings):
                continue
            try:
                return read_apart(parser, name, data, None, work)
            except ReaderFault as fault:
                extension.fail(f"its reader {parser.code.target}", str(fault))
                raise PlimsollError(f"{name} could not be read. {extension.problem or fault}") from None
    return None


def _checked(extension: Extension, result: Any) -> list[tuple[tuple[str, ...], ForeignParser]]:
    return [
        (
            checked_endings(each.endings),
            ForeignParser(checked_code(extension, each.target), checked_settings(each.settings, each.target)),
        )
        for each in list_of(Reader)(result)
    ]
