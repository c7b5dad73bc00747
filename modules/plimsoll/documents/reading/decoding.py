"""From bytes to characters. An encoding that had to be guessed is named."""

import codecs
import contextlib
import re
from typing import NamedTuple

from plimsoll.core.errors import PlimsollError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# By codec, the commonest first. The library knows a hundred, and its rare ones win too many ties.
ENCODINGS = {
    "cp1252": "Windows-1252 (Western European)",
    "cp1251": "Windows-1251 (Cyrillic)",
    "cp1250": "Windows-1250 (Central European)",
    "gb18030": "GB18030 (Chinese)",
    "cp932": "Shift-JIS (Japanese)",
    "cp949": "EUC-KR (Korean)",
    "cp950": "Big5 (Chinese)",
    "euc_jp": "EUC-JP (Japanese)",
    "cp1254": "Windows-1254 (Turkish)",
    "cp1253": "Windows-1253 (Greek)",
    "cp1255": "Windows-1255 (Hebrew)",
    "cp1256": "Windows-1256 (Arabic)",
    "cp1257": "Windows-1257 (Baltic)",
    "cp1258": "Windows-1258 (Vietnamese)",
    "cp874": "Windows-874 (Thai)",
    "koi8_r": "KOI8-R (Cyrillic)",
    "utf_16_le": "UTF-16 (little-endian)",
    "utf_16_be": "UTF-16 (big-endian)",
}
_BINARY = re.compile("[\0-\x06\x0e-\x19\x1c-\x1f]")


class Decoded(NamedTuple):
    text: str
    notices: tuple[str, ...] = ()


def decode(name: str, data: bytes, encoding: str | None = None, declared: str | None = None) -> Decoded:
    """`encoding` is the user's word, and `declared` the file's own, which is often out of date."""
    import charset_normalizer

    for codec in [encoding or next((codec for mark, codec in _MARKS if data.startswith(mark)), "utf-8")]:
        with contextlib.suppress(UnicodeError):
            if not _BINARY.search(text := data.decode(codec)):
                return Decoded(text)
    best = charset_normalizer.from_bytes(data, cp_isolation=list(ENCODINGS)).best()
    if best is None:
        raise PlimsollError(f"{name} is not text, or is in an encoding that cannot be told. Save it as UTF-8.")
    return Decoded(str(best), (f"Read as {ENCODINGS[best.encoding]}, which is a guess.",))
