"""From bytes to characters. An encoding that had to be guessed is named."""

import codecs
import contextlib
import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from plimsoll.core.errors import PlimsollError

# What a guess chooses among. The library knows about a hundred, and its rare ones win too many ties.
LEGACY_ENCODINGS = {
    "cp1252": "Windows-1252 (Western European)",
    "cp1250": "Windows-1250 (Central European)",
    "cp1251": "Windows-1251 (Cyrillic)",
    "cp1253": "Windows-1253 (Greek)",
    "cp1254": "Windows-1254 (Turkish)",
    "cp1255": "Windows-1255 (Hebrew)",
    "cp1256": "Windows-1256 (Arabic)",
    "cp1257": "Windows-1257 (Baltic)",
    "cp1258": "Windows-1258 (Vietnamese)",
    "cp874": "Windows-874 (Thai)",
    "cp932": "Shift-JIS (Japanese)",
    "euc_jis_2004": "EUC-JP (Japanese)",
    "gb18030": "GB18030 (Chinese)",
    "big5hkscs": "Big5 (Chinese)",
    "cp949": "EUC-KR (Korean)",
    "koi8-r": "KOI8-R (Cyrillic)",
    "mac-roman": "Mac Roman",
}
CHOICES = {"utf-8": "UTF-8", "utf-16-le": "UTF-16 LE", "utf-16-be": "UTF-16 BE", **LEGACY_ENCODINGS}
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What browsers take these declarations to mean.
_SUPERSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
}
_OTHER_LATIN = ("cp1250", "cp1254", "cp1257")  # which share most letters with Windows-1252
_BINARY = re.compile("[\0-\x06\x0e-\x19\x1c-\x1f]")
_SAMPLE = 100_000  # bytes or characters that a judgement looks at
_NO_EVIDENCE = 0.03  # of the library's confidence


class Decoded(NamedTuple):
    text: str
    notices: tuple[str, ...] = ()


def decode(name: str, data: bytes, encoding: str | None = None, declared: str | None = None) -> Decoded:
    """`encoding` is the user's word, and `declared` the file's own, which is often out of date."""
    if encoding:
        codec, guessed = _chosen(encoding), False
    else:
        codec, guessed = _detect(data, declared)
    text = data.decode(codec, "replace").replace("\ufeff", "").rstrip("\0\x1a")
    if _is_binary(text):
        raise PlimsollError(f"{name} is not text. Plimsoll reads text, source code, CSV, HTML, PDF and DOCX.")
    notices = [f"Its encoding was guessed: {LEGACY_ENCODINGS[codec]}."] if guessed else []
    if lost := text.count("\ufffd") + text.count("\0"):
        place = min(index for index in (text.find("\ufffd"), text.find("\0")) if index >= 0)
        line = text.count("\n", 0, place) + 1
        counted = "A character is" if lost == 1 else f"{lost:,} characters are"
        notices.append(
            f"{counted} damaged or in another encoding, and read as \ufffd, first on line {line:,}."
        )
    return Decoded(text, tuple(notices))


def is_in_doubt(notices: Iterable[str]) -> bool:
    """Whether the user should be offered another encoding."""
    return any("encoding" in notice for notice in notices)


def _chosen(encoding: str) -> str:
    if codec := _codec(encoding):
        return codec
    raise PlimsollError(
        f"There is no encoding called {encoding}. Try one such as utf-8, cp1252 or shift_jis."
    )


def _codec(label: str) -> str | None:
    with contextlib.suppress(LookupError, ValueError):
        b"\xff".decode(label, "replace")  # refuses base64 and the like
        return codecs.lookup(label).name
    return None


def _detect(data: bytes, declared: str | None) -> tuple[str, bool]:
    """The codec, and whether it is a guess."""
    if marked := next((codec for mark, codec in _MARKS if data.startswith(mark)), None):
        return marked, False
    if wide := _unmarked_utf16(data[:_SAMPLE]):
        return wide, False
    if data.isascii() and b"\x1b$B" in data:  # Japanese mail, in seven bits that would pass for UTF-8
        return "iso2022_jp_ext", False
    if _is_mostly_utf8(data):
        return "utf-8", False
    if declared and (codec := _codec(declared)) and not codec.startswith("utf"):
        return _SUPERSETS.get(codec, codec), False
    return _guess(data), True


def _unmarked_utf16(data: bytes) -> str | None:
    if b"\0" not in data:
        return None
    # Read any other way, spaces and line ends pair up with their neighbours and vanish.
    readings = {codec: data.decode(codec, "replace") for codec in ("utf-16-le", "utf-16-be")}
    gaps = {codec: sum(map(text.count, "\r\n ")) for codec, text in readings.items()}
    best = max(gaps, key=lambda codec: (gaps[codec], readings[codec].isascii()))
    convincing = gaps[best] * 20 > sum(map(data.count, b"\r\n "))
    return best if convincing or readings[best].isascii() else None


def _is_mostly_utf8(data: bytes) -> bool:
    """A file that was cut off, or had a line pasted in, is still best read as UTF-8."""
    text = codecs.getincrementaldecoder("utf-8")("ignore").decode(data)
    valid = len(text.encode())
    return len(data) - valid <= (valid - len(text.encode("ascii", "ignore"))) // 2


def _guess(data: bytes) -> str:
    import chardet

    # Only these lines tell encodings apart, and they may begin far into the file.
    lines = (line for line in data.splitlines() if not line.isascii())
    sample = b"\n".join(itertools.islice(lines, 1000))
    results = chardet.detect_all(
        sample, ignore_threshold=True, compat_names=False, include_encodings=list(LEGACY_ENCODINGS)
    )
    scores = {str(each["encoding"]): each["confidence"] for each in reversed(results)}
    scores = {codec: score for codec, score in scores.items() if codec in LEGACY_ENCODINGS}
    best = max(scores, key=scores.__getitem__, default="cp1252")
    # Far the commonest, so it takes clear evidence to choose another.
    near = 0.85 if best in _OTHER_LATIN else 0.55
    if scores.get(best, 0) < _NO_EVIDENCE or scores.get("cp1252", 0) > near * scores[best]:
        return "cp1252"
    return best


def _is_binary(text: str) -> bool:
    sample = text[:_SAMPLE]
    return len(_BINARY.findall(sample)) > max(2, len(sample) // 50)
