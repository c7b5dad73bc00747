"""Which format a file has. Its first bytes count for more than its name."""

import re
from pathlib import PurePath
from typing import Literal

from plimsoll.core.errors import PlimsollError

Format = Literal["text", "html", "pdf", "docx"]

_HTML_SUFFIXES = {".html", ".htm", ".xhtml"}
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html)\b", re.IGNORECASE)
_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # of older Office files, and of locked newer ones
_PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|....ftyp(?:hei|avif)", re.S
)
_ARCHIVE = re.compile(rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY&SY|\x28\xb5\x2f\xfd")


def format_of(name: str, data: bytes) -> Format:
    suffix = PurePath(name).suffix.lower()
    if data.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        return "pdf"
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "docx"
    _refuse_known_others(name, data)
    if suffix in (".pdf", ".docx"):
        raise PlimsollError(
            f"{name} is damaged, or is not really a {suffix[1:].upper()}: it does not begin like one. "
            "Download or export it again."
        )
    if suffix in _HTML_SUFFIXES or (suffix in ("", ".doc", ".xls") and _HTML_START.match(data)):
        return "html"
    return "text"


def _refuse_known_others(name: str, data: bytes) -> None:
    if data.startswith(_OFFICE_CONTAINER):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise PlimsollError(f"{name} is locked with a password. Save a copy without one, and use that.")
        raise PlimsollError(f"{name} is in an older Office format. Save it as DOCX, PDF or CSV.")
    if data.startswith(b"{\\rtf"):
        raise PlimsollError(f"{name} is rich text (RTF). Save it as DOCX, PDF or plain text.")
    if _PICTURE.match(data):
        raise PlimsollError(f"{name} is a picture. If it is a scan, run it through text recognition (OCR).")
    if _ARCHIVE.match(data):
        raise PlimsollError(f"{name} is an archive. Unpack it, and use the files in it.")
