"""Where a formula starts and ends in Markdown. A lone dollar is always money."""

import re
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from plimsoll.web.mathml import to_mathml

_LONGEST = 4000
_FORMULA = re.compile(r"(?s)\\\((.+?)\\\)|\\\[(.+?)\\\]|(?<!\$)\$\$(?!\$)((?:\\.|[^$\\])+)\$\$(?![$\d])")
_SIGN_OF_MATHS = re.compile(r"[\\^_=+<>{]")


def add_maths(parser: MarkdownIt) -> None:
    parser.inline.ruler.before("escape", "maths", _formula)
    parser.block.ruler.before("table", "maths", _lines_of_a_formula, {"alt": ["paragraph"]})


def render_formula(token: Token) -> str:
    display = not token.markup.startswith("\\(")
    mathml = to_mathml(token.content, display)
    if mathml is None:
        return f"<code>{escape(token.markup)}</code>"
    # A wide one scrolls, which must be possible by keyboard too.
    return f'<span class="maths" tabindex="0">{mathml}</span>' if display else mathml


def _formula(state: StateInline, silent: bool) -> bool:
    start = state.pos
    found = _FORMULA.match(state.src, start, min(state.posMax, start + _LONGEST))
    if not found or not (latex := (found[1] or found[2] or found[3]).strip()):
        return False
    starts_a_line = start == 0 or state.src[start - 1] == "\n"
    if found[2] and not _SIGN_OF_MATHS.search(latex) and not (starts_a_line and found[2] != latex):
        return False  # Markdown's escaped brackets, as in "see \[1\]"
    if not silent:
        token = state.push("maths", "math", 0)
        token.content, token.markup = latex, found[0]
    state.pos = found.end()
    return True


def _lines_of_a_formula(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """Makes them one paragraph, even while unfinished. Else "- x" would start a list, and "=" a heading."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]

    closer = {"$$": "$$", "\\[": "\\]"}.get(line(first)[:2])
    if not closer or closer in line(first)[2:] or line(first)[2:3] == "$" or state.is_code_block(first):
        return False
    if silent:
        return True
    end = first + 1
    while end < last and not state.isEmpty(end) and state.sCount[end] >= state.blkIndent:
        end += 1
        if closer in line(end - 1):
            break
    state.push("paragraph_open", "p", 1).map = [first, end]
    inline = state.push("inline", "", 0)
    inline.content, inline.children = "\n".join(map(line, range(first, end))).strip(), []
    state.push("paragraph_close", "p", -1)
    state.line = end
    return True
