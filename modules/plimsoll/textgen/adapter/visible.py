"""textgen shows a message's visible text as HTML. Our page takes Markdown, and media beside it."""

import base64
import html
import mimetypes
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

from plimsoll.extension import Changed
from plimsoll.textgen.adapter.host import Host

_LARGEST_FILE = 20 * 1024**2
_PIECE = re.compile(
    r"""<(script|style)\b.*?</\1\s*>|<(/?)([a-z][a-z0-9]*)(?:\s(?:"[^"<]*"|'[^'<]*'|[^<>"'])*)?/?>""",
    re.I | re.S,
)
_MARKDOWN = {"br": "\n", "hr": "\n\n---\n\n", "b": "**", "strong": "**", "i": "*", "em": "*", "code": "`"}
_BLOCKS = frozenset({"p", "div", "details", "summary", "blockquote", "ul", "ol", "table", "figure"})
_LINES = frozenset({"li", "tr", "h1", "h2", "h3", "h4", "h5", "h6"})
_CELLS = frozenset({"td", "th"})
_PLAIN = frozenset({"span", "font", "small", "u", "center", "thead", "tbody", "button", "video", "iframe"})
_FENCE = "````"  # so that the text may hold the usual fence of three
_MEDIA = frozenset({"img", "audio", "source"})
_DATA = re.compile(r"data:(image|audio)/[\w.+-]+;base64,[A-Za-z0-9+/=]*")
_SERVED_FILE = re.compile(r"^/?(gradio_api/)?file[/=]")


def as_changed(text: str, visible: str, given: str, host: Host) -> Changed:
    """`given` is what the script got, before escaping. A tag in that is not the script's, and stays text."""
    if visible == html.escape(given):
        return Changed(text, None if text == given else given)
    pieces, media, link, in_code, end = [], [], "", False, 0
    for found in _PIECE.finditer(visible):
        name, closes = (found[1] or found[3]).lower(), bool(found[2])
        if found[0] in given:
            continue
        if name in _MEDIA:
            source = _attribute(found[0], "src")
            media += [address] if source and (address := _media(source, host)) else []
            written = ""
        elif name == "a":
            link = link if closes else _attribute(found[0], "href")
            written = (f"](<{link}>)" if closes else "[") if link else ""
        elif name == "pre":
            in_code, written = not closes, f"\n{_FENCE}\n"
        elif name in _MARKDOWN:
            written = "" if in_code and name != "br" else _MARKDOWN[name]
        elif name in _CELLS:
            written = " " if closes else ""
        elif name in _BLOCKS | _LINES | _PLAIN or found[1]:
            if name not in ("p", "div", "span") or "style" in found[0] or "class" in found[0]:
                host.notify(
                    "Messages here are Markdown, so its HTML is shown without its styles and controls."
                )
            written = "\n\n" if name in _BLOCKS else "\n" if name in _LINES and closes else ""
        else:
            continue  # more likely a word in angle brackets
        pieces += [html.unescape(visible[end : found.start()]), written]
        end = found.end()
    shown = "".join([*pieces, html.unescape(visible[end:])])
    return Changed(text, shown.strip() if pieces else shown, tuple(media))


def _attribute(tag: str, name: str) -> str:
    found: dict[str, str | None] = {}

    class Parser(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            found.update(attrs)

    Parser().feed(tag)
    return (found.get(name) or "").strip()


def _media(source: str, host: Host) -> str | None:
    if source.startswith("data:"):
        if _DATA.fullmatch(whole := "".join(source.split())):
            return whole
        source, reason = f"{source[:30]}…", "it is not a picture or a sound in base64"
    elif re.match(r"(\w+:)?//", source):
        reason = "the page fetches nothing from other addresses"
    else:
        try:
            return _data_url(_file(source, host.folder), host)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or str(error)
    host.notify(f"{source} is left out of the message: {reason}.")
    return None


def _file(source: str, folder: Path) -> Path:
    name = _SERVED_FILE.sub("", source).partition("?")[0]
    own = re.match(rf"(\./)?(user_data/)?extensions/{re.escape(folder.name)}/", name)
    paths = [folder / each[own.end() :] if own else Path(each) for each in (name, unquote(name))]
    return next(filter(Path.exists, paths), paths[0]).resolve()


def _data_url(path: Path, host: Host) -> str:
    kind, status = mimetypes.guess_type(path.name)[0] or "", path.stat()
    is_own = any(path.is_relative_to(each.resolve()) for each in (host.folder, host.handle.folder))
    if not (kind.startswith(("image/", "audio/")) and path.is_file()):
        raise ValueError("it is not a picture or a sound")
    if not is_own and status.st_mtime < host.started - 1:  # a disk's clock is coarser
        raise ValueError("it is neither in the extension's folder nor newly written")
    if status.st_size > _LARGEST_FILE:
        raise ValueError(f"it is larger than {_LARGEST_FILE // 1024**2} MiB")
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
