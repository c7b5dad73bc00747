"""PDF, page by page. A page whose words are only a picture is named."""

import itertools
import re
from collections.abc import Sequence

import pypdfium2
from pypdfium2 import raw

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.reading.cleaning import clean_text
from plimsoll.documents.reading.limits import check_characters

_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"})
_LINE_END_HYPHEN = "\ufffe"  # PDFium's mark for one
_UNMAPPED = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")  # what a font without a Unicode table gives
_STAMP_CHARACTERS = 100  # a scan may carry a page number or a scanner's name as real text
_MOST_RANGES = 12


def read(name: str, data: bytes, encoding: str | None, work: Work) -> Document:
    pdf = _open(name, data)
    texts: list[str] = []
    faults: dict[str, list[int]] = {"scanned": [], "garbled": [], "damaged": []}
    characters = 0
    for index in range(len(pdf)):
        work.report(f"Reading page {index + 1:,} of {len(pdf):,}", index / len(pdf))
        text, fault = _read_page(pdf, index)
        if fault:
            faults[fault].append(index + 1)
        texts.append(f"{text}\n\n" if text else "")
        characters += len(texts[-1])
        check_characters(name, characters)
    unread = set(itertools.chain(*faults.values()))
    if unread and not any(text for number, text in enumerate(texts, 1) if number not in unread):
        raise PlimsollError(_refusal(name, max(faults, key=lambda fault: len(faults[fault]))))
    notices = [_notice(fault, pages, len(pdf)) for fault, pages in faults.items() if pages]
    if b"%%EOF" not in data[-2048:]:
        notices.append("The file is damaged: its end is missing, so some of its text may be too.")
    starts = (0, *itertools.accumulate(map(len, texts[:-1])))
    return Document(name, "".join(texts).rstrip(), starts, tuple(notices))


def _open(name: str, data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise PlimsollError(
                f"{name} is locked with a password. Open it in a PDF viewer, and save a copy without one."
            ) from None
        raise PlimsollError(_refusal(name, "damaged")) from None


def _read_page(pdf: pypdfium2.PdfDocument, index: int) -> tuple[str, str | None]:
    try:
        page = pdf[index]
        text = clean_text(page.get_textpage().get_text_range()).strip()
        scanned = len(text) < _STAMP_CHARACTERS and _is_picture(page, has_text=bool(text))
        page.close()
    except pypdfium2.PdfiumError:
        return "", "damaged"
    if len(_UNMAPPED.findall(text)) > max(len(text) / 3, 10):
        return "", "garbled"
    return text.replace(_LINE_END_HYPHEN, "").translate(_LIGATURES), "scanned" if scanned else None


def _is_picture(page: pypdfium2.PdfPage, has_text: bool) -> bool:
    if not has_text:
        # Letters may also have been turned into outlines.
        kinds = [item.type for item in itertools.islice(page.get_objects(), 200)]
        return raw.FPDF_PAGEOBJ_IMAGE in kinds or len(kinds) > 50
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > 0.7 * page.get_width() * page.get_height())


def _refusal(name: str, fault: str) -> str:
    if fault == "damaged":
        return f"{name} is damaged, and cannot be opened as a PDF. Download or export it again."
    cause = (
        "is scanned: its pages are pictures, with no text in them"
        if fault == "scanned"
        else "has fonts that do not say which letters they draw"
    )
    return f"{name} {cause}. Run it through text recognition (OCR) first."


def _notice(fault: str, pages: Sequence[int], total: int) -> str:
    cause = {
        "scanned": "scanned or only a picture",
        "garbled": "set in fonts that do not say which letters they draw",
        "damaged": "damaged",
    }[fault]
    if len(pages) == 1:
        return f"Page {pages[0]} of {total} is {cause}, and was not read."
    return f"{len(pages)} of {total} pages are {cause}, and were not read: {_ranges(pages)}."


def _ranges(pages: Sequence[int]) -> str:
    runs = [
        [page for _, page in run] for _, run in itertools.groupby(enumerate(pages), lambda p: p[1] - p[0])
    ]
    named = [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(named[:_MOST_RANGES]) + (" and more" if len(named) > _MOST_RANGES else "")
