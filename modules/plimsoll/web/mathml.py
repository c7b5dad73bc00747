"""LaTeX as MathML. The converter passes on whatever a formula spells out, so its tree is written afresh."""

import contextlib
import functools
import re
import unicodedata
from html import escape, unescape
from xml.etree.ElementTree import Element

_TAGS = frozenset(
    {"math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "mpadded", "mphantom", "menclose"}
    | {"mfrac", "msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover"}
    | {"mtable", "mtr", "mtd"}
)
_ATTRIBUTES = frozenset(
    {"display", "displaystyle", "scriptlevel", "mathvariant", "notation", "columnalign", "linethickness"}
    | {"stretchy", "fence", "form", "largeop", "movablelimits", "accent", "accentunder"}
    | {"width", "height", "depth", "lspace", "rspace", "voffset", "minsize", "maxsize"}
)
_WORD_OR_SMALL_LENGTH = re.compile(r"[a-z]+|[-+]?\d?(\.\d+)?(em|ex|pt|px)?")
# A few lines of macros can expand without end.
_DEFINITION = re.compile(r"\\((re)?new(command|environment)|def|DeclareMathOperator)(?![a-zA-Z])")
# Environments that the converter lacks, each with the nearest that it has.
_ENVIRONMENTS = (
    (re.compile(r"(\\(?:begin|end))\{(?:aligned|align|eqnarray\*?)\}"), r"\1{align*}"),
    (re.compile(r"(\\(?:begin|end))\{(?:gathered|gather\*?)\}"), r"\1{matrix}"),
    (re.compile(r"\\(?:begin|end)\{equation\*?\}"), ""),
)


@functools.lru_cache(maxsize=512)  # a streaming paragraph is rendered ten times a second
def to_mathml(latex: str, display: bool) -> str | None:
    """None if it cannot be read."""
    from latex2mathml.converter import convert_to_element

    if _DEFINITION.search(latex):
        return None
    for pattern, nearest in _ENVIRONMENTS:
        latex = pattern.sub(nearest, latex)
    try:
        return _write(convert_to_element(latex, display="block" if display else "inline"))
    except Exception:  # its errors share no base, and half a formula can raise almost anything
        return None


def _write(node: Element) -> str:
    tag = node.tag if node.tag in _TAGS else "mrow"
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in node.attrib.items()
        if name in _ATTRIBUTES and _WORD_OR_SMALL_LENGTH.fullmatch(value)
    )
    text = re.sub(r"&#x[0-9a-fA-F]{1,6};", lambda match: unescape(match[0]), node.text or "")
    # The converter takes these for variables, which have no space around them.
    if tag == "mi" and text in ("±", ":", ";"):
        tag = "mo"
    elif tag == "mi" and re.fullmatch("[a-z]{2,}", text):
        tag, attributes = "mo", ' lspace="0" rspace="0.17em"'
    if (variant := node.get("mathvariant", "normal")) != "normal":
        text = "".join(_in_variant(character, variant) for character in text)
    return f"<{tag}{attributes}>{escape(text)}{''.join(map(_write, node))}</{tag}>"


def _in_variant(character: str, variant: str) -> str:
    """Chromium ignores `mathvariant`, so a bold or a blackboard letter must be that character."""
    letter = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(character, ""))
    style = variant.upper().replace("-ITALIC", " ITALIC")
    for name in (f"MATHEMATICAL {style}", style.replace("FRAKTUR", "BLACK-LETTER")):
        with contextlib.suppress(KeyError):
            return unicodedata.lookup(f"{name} {letter}")
    return character
