"""What kind of reading an instruction calls for, told from its wording in the commonest languages."""

import re
from typing import Literal

Intent = Literal[
    "question",  # a few passages can answer it
    "search",  # things to be found, wherever they are
    "overview",  # about the whole
]

_OVERVIEW = re.compile(
    r"summar|tl;? ?dr|overview|outline|synopsis|\brecap\b|\bgist\b|abstract of|condense|\bretell"
    r"|\b(?:main|key|central|overall|major|important) (?:\w+ )?"
    r"(?:point|idea|theme|argument|finding|takeaway|message|event|topic)"
    r"|\bthemes?\b|\btone\b|\bplot\b|\btakeaways\b"
    r"|what(?:'s| is| are) (?:it|this|these|the)\b.{0,30}\babout\W*$|^what(?:'s| is) (?:in )?this\W*$"
    r"|what happens(?: in (?:it|this|the) ?\w*)?\W*$"
    r"|zusammenfass|\bfass\w* .*zusammen|überblick|worum geht|résum|de quoi parle|\bresum(?:en|ir|o|a)\b"
    r"|^resume\b|de qué trata|riass|samenvat|кратк|резюм|перескаж|о ч[её]м"
    r"|要約|要旨|概要|まとめ|あらすじ|总结|總結|摘要|概括|概述|主要内容|요약|줄거리|개요",
    re.IGNORECASE,
)
_EVERYTHING = re.compile(
    r"\b(?:all|every|each|list|extract|enumerate|throughout|how (?:often|many times))\b"
    r"|\b(?:alle|jede[nrs]?|liste|tous|toutes|chaque|todos|todas|cada|tutt[ie]|все|всех)\b"
    r"|すべて|全て|全部|列挙|所有|列出|每个|모든|모두|전부|나열",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"[?？؟]|^(?:who|whom|whose|what|when|where|which|why|how|is|are|was|were|does|do|did|find|quote|define"
    r"|tell me (?:who|what|when|where|which|why|how)|wer|wann|wo|warum|wie|welche[mnrs]?)\b"
    r"|(?:か|吗|嗎|呢|까|나요|가요|니)[。.]?$|什么|什麼|哪|多少|무엇|누구|언제|어디",
    re.IGNORECASE,
)
_WANTED = re.compile(r"\b(?:includ\w+|mention\w*|keep\w*|list\w*|focus\w*|every|any)\b", re.IGNORECASE)
# "Could you proofread this?" asks no question of the text.
_POLITE = re.compile(r"^(?:(?:can|could|would|will) you (?:please )?|please )(.*?)\??$", re.IGNORECASE)


def intent_of(instruction: str, in_doubt: Intent = "overview") -> Intent:
    """Reading the whole takes longer and misses nothing."""
    wording = _POLITE.sub(r"\1", " ".join(instruction.split()))
    if _OVERVIEW.search(wording):
        return "overview"
    if _EVERYTHING.search(wording):
        return "search"
    return "question" if _QUESTION.search(wording) else in_doubt


def subject_of(instruction: str, intent: Intent) -> str:
    """The words that name what is looked for. A plain "summarise briefly" looks for nothing."""
    if intent != "overview":
        return instruction
    wanted = _WANTED.search(instruction)
    return instruction[wanted.end() :] if wanted else ""
