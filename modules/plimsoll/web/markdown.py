"""A model's Markdown as HTML that can run nothing and fetch nothing."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape

import pygments
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from plimsoll.web.markdown_maths import add_maths, render_formula

_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\n")
_JSON_START = re.compile(r'\{\s*"[^"\n]*"\s*:|\[\s*\{\s*"|\[\n\s*["\[\d]')
_LONGEST_HIGHLIGHTED = 50_000


def render_blocks(text: str) -> list[str]:
    """One element for each top-level block, so that a page can replace just those that changed."""
    return [html for _, html in _blocks(text)]


class GrowingMarkdown:
    """Renders a text that grows at its end, without reading its settled blocks again."""

    def __init__(self) -> None:
        self._settled_text = ""
        self._settled: list[str] = []

    def blocks(self, text: str) -> list[str]:
        if not text.startswith(self._settled_text):
            self._settled_text, self._settled = "", []
        tail = text[len(self._settled_text) :]
        fresh = _blocks(tail)
        result = self._settled + [html for _, html in fresh]
        # The last block may yet join the one before it: "2" becomes an item of the list above.
        if len(fresh) > 2:
            line_starts = [0, *(match.end() for match in _LINE_END.finditer(tail))]
            self._settled_text += tail[: line_starts[fresh[-2][0]]]
            self._settled = result[:-2]
        return result


def _blocks(text: str) -> list[tuple[int, str]]:
    """Each top-level block's first line, and its HTML."""
    parser = _parser()
    env: EnvType = {}
    blocks = []
    open_block: list[Token] = []
    for token in parser.parse(text, env):
        open_block.append(token)
        if token.level == 0 and token.nesting <= 0:
            first_line, _ = open_block[0].map or (0, 0)
            blocks.append((first_line, parser.renderer.render(open_block, parser.options, env).strip()))
            open_block = []
    return blocks


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))


class _Renderer(RendererHTML):
    def fence(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        language = next(iter(tokens[idx].info.split()), "")
        return (
            f'<div class="code"><div class="code-bar"><span>{escape(language)}</span>'
            '<button type="button" data-action="copy-code">Copy</button></div>'
            f'<pre tabindex="0"><code>{_highlight(tokens[idx].content, language)}</code></pre></div>'
        )

    code_block = fence

    def maths(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return render_formula(tokens[idx])

    def link_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return _open_link(str(tokens[idx].attrs["href"]))

    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        """A link, since loading it would tell a stranger's server what its address spells out."""
        address = str(tokens[idx].attrs["src"])
        return f"{_open_link(address)}Image: {escape(tokens[idx].content or address)}</a>"

    def table_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return '<div class="table" tabindex="0"><table>'

    def table_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return "</table></div>"


@cache
def _parser() -> MarkdownIt:
    # Past maxNesting the rest of the text is dropped, and ten levels of a list reach the preset's.
    options = {"html": False, "breaks": True, "maxNesting": 100}
    parser = _Parser("commonmark", options, renderer_cls=_Renderer)
    add_maths(parser)
    parser.core.ruler.after("block", "bare_json", _fence_json)
    # A line such as "[1]: https://..." would vanish as a definition; models mean it to be read.
    return parser.enable(["table", "strikethrough"]).disable("reference")


def _fence_json(state: StateCore) -> None:
    """Structured output comes with no fence, and as a paragraph it would lose its backslashes and indents."""
    tokens = state.tokens
    for at in reversed(range(len(tokens))):
        if tokens[at].type == "paragraph_open" and not tokens[at].level:
            text = tokens[at + 1].content
            if _JSON_START.match(text):
                tokens[at : at + 3] = [
                    Token("fence", "code", 0, map=tokens[at].map, content=text, info="json")
                ]


def _open_link(address: str) -> str:
    return f'<a href="{escape(address)}" target="_blank" rel="noopener noreferrer">' if address else "<a>"


def _highlight(code: str, language: str) -> str:
    if not language or len(code) > _LONGEST_HIGHLIGHTED:
        return escape(code)
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return escape(code)
    return pygments.highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix="hl-"))
