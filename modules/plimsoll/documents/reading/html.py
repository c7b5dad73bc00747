"""A web page's words, with its headings, lists and tables as Markdown. Nothing is fetched or run."""

import re
from collections.abc import Iterator

from lxml import etree

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.reading.cleaning import clean_text
from plimsoll.documents.reading.decoding import decode
from plimsoll.documents.reading.tables import as_markdown

_DECLARED = re.compile(rb"""<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?\s*([\w:.-]+)""", re.I)
_UNSEEN = frozenset(["script", "style", "template", "svg", "iframe", "object", "datalist", "rp"])
_HEADINGS = {"title": 1} | {f"h{level}": level for level in range(1, 7)}
_BLOCKS = frozenset(
    {"address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl"}
    | {"dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "main", "nav"}
    | {"noscript", "option", "p", "section", "summary", "table", "td", "th", "tr"}
)
_SPACE = re.compile(r"[ \t\n\f]+")
# Private marks, so that the page's own white space can be collapsed around them: a paragraph's edge, a
# line's, and a space and a line break that must stay.
_PARAGRAPH, _LINE, _KEPT_SPACE, _KEPT_BREAK = "\ud800", "\ud801", "\ud802", "\ud803"
_EDGES = re.compile(f" ?[{_PARAGRAPH}{_LINE}][ {_PARAGRAPH}{_LINE}]*")


def read(name: str, data: bytes, encoding: str | None, work: Work) -> Document:
    declared = _DECLARED.search(data[:4096])
    source, notices = decode(name, data, encoding, declared[1].decode() if declared else None)
    # Browsers show what follows these end tags, where the parser would drop it.
    source = re.sub(r"(?i)</(?:body|html)\s*>", "", clean_text(source))
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(source.encode(), parser)
    if any(entry.level_name == "FATAL" for entry in parser.error_log):
        raise PlimsollError(f"{name} is damaged: its tags cannot be followed. Save it as PDF or plain text.")
    text = "" if root is None else _tidy(_content(root))
    if not text:
        raise PlimsollError(
            f"{name} has no text in it. If scripts write the page, print it to a PDF from your browser."
        )
    return Document(name, text, notices=notices)


def _tidy(marked: str) -> str:
    text = _EDGES.sub(lambda edge: "\n\n" if _PARAGRAPH in edge[0] else "\n", _SPACE.sub(" ", marked))
    return text.strip().replace(_KEPT_SPACE, " ").replace(_KEPT_BREAK, "\n")


def _kept(text: str) -> str:
    return text.expandtabs(4).replace(" ", _KEPT_SPACE).replace("\n", _KEPT_BREAK)


def _content(root: etree._Element) -> str:
    """Not recursive, since unclosed tags nest thousands deep."""
    pieces = [root.text or ""]
    pending: list[etree._Element | str] = list(reversed(root))
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
            continue
        pending.append(item.tail or "")
        if (whole := _whole(item)) is not None:
            pieces.append(whole)
        else:
            before, after = _surroundings(item)
            pieces.append(before + (item.text or ""))
            pending.extend([after, *reversed(item)])
    return "".join(pieces)


def _whole(element: etree._Element) -> str | None:
    """For an element that is not simply its children in turn."""
    if element.tag in _UNSEEN:
        return ""
    if element.tag == "img":
        return f" [Picture: {words}] " if (words := element.get("alt", "").strip()) else ""
    if element.tag == "pre":
        for line_break in element.iter("br"):
            line_break.text = "\n"
        return _PARAGRAPH + _kept("".join(map(str, element.itertext())).strip("\n")) + _PARAGRAPH
    if element.tag == "table" and _holds_data(element):
        caption = "".join(_content(caption) for caption in element.iter("caption"))
        return _PARAGRAPH + caption + _PARAGRAPH + _kept(as_markdown(_rows(element))) + _PARAGRAPH
    return None


def _surroundings(element: etree._Element) -> tuple[str, str]:
    tag = element.tag
    if tag in _HEADINGS:
        return f"{_PARAGRAPH}{'#' * _HEADINGS[tag]} ", _PARAGRAPH
    if tag == "li":
        return _LINE + _bullet(element), _LINE
    if tag in ("ul", "ol"):
        edge = _PARAGRAPH if next(element.iterancestors("li"), None) is None else _LINE
        return edge, edge
    if tag in _BLOCKS:
        parent = element.getparent()
        opens_item = parent is not None and parent.tag == "li" and not (parent.text or "").strip()
        return ("" if opens_item and element.getprevious() is None else _PARAGRAPH), _PARAGRAPH
    if tag in ("del", "s", "strike"):
        return "~~", "~~"
    # Run together, 10<sup>3</sup> would read as 103.
    return {"br": (_LINE, ""), "sup": ("^", ""), "rt": ("(", ")")}.get(tag, ("", ""))


def _bullet(item: etree._Element) -> str:
    indent = _KEPT_SPACE * 2 * min(8, sum(1 for _ in item.iterancestors("li")))
    parent = item.getparent()
    if parent is None or parent.tag != "ol":
        return f"{indent}- "
    given = item.get("value") or parent.get("start") or ""
    number = int(given) if re.fullmatch(r"-?\d{1,9}", given) else 1
    parent.set("start", str(number + 1))
    return f"{indent}{number}. "


def _holds_data(table: etree._Element) -> bool:
    """Older pages lay themselves out in tables, which are read as paragraphs."""
    if next(table.iterdescendants("table", "pre", *_HEADINGS), None) is not None:
        return False
    around = "count(ancestor::*[self::tr or self::caption])"  # not 0 for a table in another's cell
    loose = table.xpath(f".//text()[normalize-space()][{around} = $outer]", outer=table.xpath(around))
    loose = loose or table.xpath(".//tr/text()[normalize-space()]|.//tr/*[not(self::td or self::th)]")
    return not loose and any(len(row) > 1 for row in table.iter("tr"))


def _rows(table: etree._Element) -> Iterator[list[str]]:
    reaching: dict[int, tuple[int, str]] = {}  # by column: the last row that a cell above spans, and its text
    for index, row in enumerate(table.iter("tr")):
        cells: list[str] = []
        for cell in [*row, None]:
            while (above := reaching.get(len(cells))) and above[0] >= index:
                cells.append(above[1])
            if cell is not None:
                for text in [_tidy(_content(cell))] + [""] * (_span(cell, "colspan") - 1):
                    reaching[len(cells)] = (index + _span(cell, "rowspan") - 1, text)
                    cells.append(text)
        yield cells


def _span(cell: etree._Element, name: str) -> int:
    given = cell.get(name, "").strip()
    return max(1, int(given)) if re.fullmatch(r"\d{1,3}", given) else 1
