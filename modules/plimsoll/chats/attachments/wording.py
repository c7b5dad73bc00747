"""What a user's words ask for, where that decides how a document is read."""

import re

from plimsoll.documents.task import DEFAULT_INSTRUCTION

_EDGE_CHARACTERS = 600
_OPENING = r"^\W*(?:(?:hi|hello|hey|now|then|ok|okay|so|and|also|briefly|just|question|task)\W+)*"
_REQUEST = re.compile(
    _OPENING + r"(?:please|(?:can|could|would|will) you|i (?:need|want|would like)|summari[sz]e|explain|list"
    r"|translate|describe|analy[sz]e|review|proofread|rewrite|write|give|tell me|find|extract|compare|check"
    r"|fix|identify|outline|answer|condense|shorten|make a|create|tl;? ?dr|based on"
    r"|(?:read|according to) th\w+)\b"
    r"|\bsummar(?:y|i[sz]e)\b|\b(?:text|document|article|story|code|transcript) (?:above|below)\b"
    r"|\b(?:the following|the above)\b|^(?:bitte|fasse|résume|resum[ea]|riassumi)"
    r"|要約|ください|总结|概括|^请|요약|주세요",
    re.IGNORECASE,
)
_ABOUT_THE_REPLY = re.compile(
    r"^\W*(?:(?:thanks?|thank you|ok(?:ay)?|great|good|nice|perfect|yes|no|hi|hello|danke|merci|gracias)"
    r"(?:\W+(?:a lot|very much|so much|thanks))?\W*$|(?:continue|go on)\W*$)"
    r"|\b(?:rephrase|reword|your (?:last )?(?:answer|reply|summary))\b"
    # Not "Is the lease longer than a year?" or "Why is she no longer small?"
    r"|(?:^\W*(?:\w+ )?|\b(?:(?:make|keep|say|put|write|explain) (?:it|this)|be|bit|little) (?:\w+ )?)"
    r"(?<!\bno )(?:shorter|longer|simpler|briefer)\b(?! than)"
    r"|\b(?:shorter|longer|simpler|briefer) (?:version|summary|answer|reply|words|terms)\b"
    r"|\b(?:translate|rewrite|format|shorten|simplify|put|turn|make|say) (?:that|the (?:answer|summary))\b",
    re.IGNORECASE,
)


def instruction_in(text: str) -> str:
    """Of a long text that was pasted together with it. People write it first, or last, or both."""
    edges = dict.fromkeys([_edge(text.lstrip(), first=True), _edge(text.rstrip(), first=False)])
    if asking := [edge for edge in edges if _REQUEST.search(edge) or edge.endswith(("?", "？", ":", "："))]:
        return "\n".join(asking)
    return DEFAULT_INSTRUCTION


def is_about_the_reply(text: str) -> bool:
    """Such as "Thanks" or "Make that shorter", for which nobody wants a book read again."""
    return len(text) < 200 and bool(_ABOUT_THE_REPLY.search(text))


def _edge(text: str, first: bool) -> str:
    """The outermost paragraph; or line, or sentence, if that is too long to be an instruction."""
    window = text[:_EDGE_CHARACTERS] if first else text[-_EDGE_CHARACTERS:]
    # A line that ends in a colon introduces the text.
    paragraph = r"\n\s*\n|(?<=[:：])\n" if first else r"\n\s*\n"
    for boundary in (paragraph, r"\n", r"(?<=[.?!:])\s|(?<=[。？！：])(?!$)"):
        pieces = re.split(boundary, window)
        if len(pieces) > 1:
            return pieces[0 if first else -1].strip()
    return ""
