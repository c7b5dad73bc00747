"""A Word document in reading order, with its headings, lists and tables as Markdown."""

import io
import re
import zipfile
from collections.abc import Iterator

from lxml import etree

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.reading.cleaning import clean_text
from plimsoll.documents.reading.limits import MAX_UNPACKED_BYTES
from plimsoll.documents.reading.tables import as_markdown

Element = etree._Element

# Tracked deletions, formatting, and the second copy of a text box that is kept for older programs.
_UNSEEN = frozenset(["del", "moveFrom", "pPr", "rPr", "Fallback", "rt"])
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# An equation's pieces. Run together, a half would read as 12.
_MATHS = {"num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})", "rad": "√({})", "d": "({})"}
_ASIDES = {"footnote": "Footnotes", "endnote": "Endnotes", "comment": "Comments"}
_SAVE_AGAIN = "Open it in Word and save it again, which converts that."
_MARGINS = re.compile(r"word/(header|footer)\d*\.xml")


def read(name: str, data: bytes, encoding: str | None, work: Work) -> Document:
    try:
        package = _Package(name, zipfile.ZipFile(io.BytesIO(data)))
        body = package.body()
        reader = _Reader(package.part("word/styles.xml"), package.part("word/numbering.xml"))
        blocks = list(reader.blocks(body))
        pictures = sum(1 for _ in body.iter("{*}blip", "{*}imagedata"))
        embedded = next(body.iter("{*}altChunk"), None) is not None
        if embedded and not blocks:
            raise PlimsollError(f"{name} has its text in another format, embedded. {_SAVE_AGAIN}")
        if pictures and not blocks:
            raise PlimsollError(
                f"{name} is scanned: it has only pictures. Run it through text recognition (OCR) first."
            )
        blocks += _asides(package, reader)
    except (zipfile.BadZipFile, etree.XMLSyntaxError):
        raise PlimsollError(f"{name} is damaged, and cannot be opened. Download or save it again.") from None
    counted = "Its picture was" if pictures == 1 else f"Its {pictures} pictures were"
    notices = [f"{counted} not read."] if pictures else []
    notices += [f"Text that is embedded in another format was not read. {_SAVE_AGAIN}"] if embedded else []
    return Document(name, clean_text("\n\n".join(blocks)), notices=tuple(notices))


class _Package:
    def __init__(self, name: str, archive: zipfile.ZipFile) -> None:
        self._name = name
        self._archive = archive
        self.names = archive.namelist()
        # zipfile unpacks no more than an entry's stated size, so a bomb cannot understate it.
        parts = (entry for entry in archive.infolist() if entry.filename.endswith(".xml"))  # no other is read
        if sum(entry.file_size for entry in parts) > MAX_UNPACKED_BYTES:
            raise PlimsollError(
                f"{name} unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB, the limit for a document. "
                "Split it, or save it as plain text."
            )
        if any(entry.flag_bits & 1 for entry in archive.infolist()):
            raise PlimsollError(f"{name} is locked with a password. Save a copy without one, and use that.")

    def body(self) -> Element:
        for path in self.names:
            if re.fullmatch(r"word/document\d*\.xml", path):
                return self.part(path)
        if "xl/workbook.xml" in self.names:
            raise PlimsollError(f"{self._name} is a spreadsheet. Save it as CSV.")
        if "mimetype" in self.names or "ppt/presentation.xml" in self.names:
            raise PlimsollError(f"{self._name} is in a format that Plimsoll does not read. Save it as PDF.")
        raise PlimsollError(f"{self._name} is an archive, not a DOCX. Unpack it, and use the files in it.")

    def part(self, path: str) -> Element:
        if path not in self.names:
            return etree.Element("absent")
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        with self._archive.open(path) as file:
            return etree.parse(file, parser).getroot()


class _Reader:
    """Goes by local names, which the format's strict and transitional forms share."""

    def __init__(self, styles: Element, numbering: Element) -> None:
        self._styles = {_attribute(style, "styleId"): style for style in styles.iterfind("{*}style")}
        lists = {_attribute(item, "abstractNumId"): item for item in numbering.iterfind("{*}abstractNum")}
        self._lists = {
            _attribute(item, "numId"): lists.get(_value(item, "{*}abstractNumId"))
            for item in numbering.iterfind("{*}num")
        }
        self._counts: dict[str, list[int]] = {}

    def blocks(self, parent: Element) -> Iterator[str]:
        for child in parent:
            tag = _tag(child)
            if tag == "p":
                if text := self._text(child).strip():
                    yield self._prefix(child) + text
            elif tag == "tbl":
                yield from filter(None, [as_markdown(self._rows(child))])
            elif tag not in _UNSEEN:
                yield from self.blocks(child)

    def _text(self, element: Element) -> str:
        tag = _tag(element)
        if tag in _UNSEEN:
            return ""
        if tag == "t":
            return element.text or ""
        if tag == "txbxContent":
            return "\n" + "\n".join(self.blocks(element)) + "\n"
        if (aside := tag.removesuffix("Reference")) in _ASIDES:
            return f"[{aside} {_attribute(element, 'id')}]"
        text = _CHARACTERS.get(tag) or "".join(map(self._text, element))
        if text and tag in _MATHS:
            return _MATHS[tag].format(text)
        if text and tag == "deg":
            return f"root {text} of "
        # Run together, a raised 3 after 10 would read as 103.
        raised = tag == "r" and text.isdigit() and _value(element, "{*}rPr/{*}vertAlign") == "superscript"
        return f"^{text}" if raised else text

    def _prefix(self, paragraph: Element) -> str:
        style = self._styles.get(_value(paragraph, "{*}pPr/{*}pStyle"), paragraph)
        number = self._number(paragraph if _value(paragraph, "{*}pPr/{*}numPr/{*}numId") else style)
        if heading := re.fullmatch(r"title|heading (\d)", _value(style, "{*}name").lower()):
            return f"{'#' * min(int(heading[1] or 1), 6)} {number.lstrip()}"
        return number

    def _number(self, owner: Element) -> str:
        """Word stores no list's numbers, and a contract's clauses are cited by them."""
        identity = _value(owner, "{*}pPr/{*}numPr/{*}numId")
        definition = self._lists.get(identity)
        levels = [] if definition is None else definition.findall("{*}lvl")
        depth = int(_value(owner, "{*}pPr/{*}numPr/{*}ilvl") or 0)
        if not 0 <= depth < len(levels):
            return ""
        if _value(levels[depth], "{*}numFmt") == "bullet":
            return "  " * depth + "- "
        counts = self._counts.setdefault(identity, [0] * len(levels))
        counts[depth:] = [counts[depth] + 1] + [0] * (len(levels) - depth - 1)
        label = _value(levels[depth], "{*}lvlText")
        for index, level in enumerate(levels[: depth + 1]):
            number = int(_value(level, "{*}start") or 1) + max(counts[index], 1) - 1
            label = label.replace(f"%{index + 1}", _numeral(number, _value(level, "{*}numFmt")))
        return f"{'  ' * depth}{label} "

    def _rows(self, table: Element) -> Iterator[list[str]]:
        above: list[str] = []
        for row in _within(table, "tr"):
            cells = [""] * min(int(_value(row, "{*}trPr/{*}gridBefore") or 0), 64)
            for cell in _within(row, "tc"):
                merge = cell.find("{*}tcPr/{*}vMerge")
                goes_on = (
                    merge is not None and _attribute(merge, "val") != "restart" and len(cells) < len(above)
                )
                cells.append(above[len(cells)] if goes_on else " ".join(self.blocks(cell)))
                cells += [""] * (min(int(_value(cell, "{*}tcPr/{*}gridSpan") or 1), 64) - 1)
            yield (above := cells)


def _asides(package: _Package, reader: _Reader) -> Iterator[str]:
    for kind, heading in _ASIDES.items():
        notes = [
            f"[{kind} {_attribute(note, 'id')}] {text}"
            for note in package.part(f"word/{kind}s.xml")
            if (text := " ".join(reader.blocks(note)))
        ]
        yield from [f"## {heading}", *notes] if notes else []
    paths = filter(_MARGINS.fullmatch, package.names)
    margins = dict.fromkeys(text for path in paths for text in reader.blocks(package.part(path)))
    worded = [text for text in margins if not text.isdigit()]
    yield from ["## Headers and footers", *worded] if worded else []


def _within(parent: Element, tag: str) -> Iterator[Element]:
    """Its children of that kind, also those that a content control wraps."""
    for child in parent:
        if _tag(child) == tag:
            yield child
        elif _tag(child) not in _UNSEEN:
            yield from _within(child, tag)


def _numeral(number: int, form: str) -> str:
    text = str(number)
    if form.endswith("Letter") and 0 < number < 200:
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif form.endswith("Roman") and 0 < number < 90:
        tens = ["", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx"][number // 10]
        text = tens + ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"][number % 10]
    return text.upper() if form.startswith("upper") else text


def _tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _attribute(element: Element, name: str) -> str:
    return next((str(value) for key, value in element.items() if str(key).endswith("}" + name)), "")


def _value(element: Element, path: str) -> str:
    found = element.find(path)
    return "" if found is None else _attribute(found, "val")
