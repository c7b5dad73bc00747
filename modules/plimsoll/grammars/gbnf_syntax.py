"""Reads GBNF, llama.cpp's notation for grammars."""

import re
from dataclasses import dataclass

from plimsoll.core.errors import PlimsollError

_CHARACTER = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|."
_WORD = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
    | (?P<rule>[\w-]+)\s*::=
    | (?P<name>[\w-]+)
    | "(?P<literal>(?:[^"\\]|\\.)*)"
    | \[(?P<set>(?:[^\]\\]|\\.)*)\]
    | (?P<repeat>[*+?]|\{\s*\d{1,6}\s*(?:,\s*\d{0,6}\s*)?\})
    | (?P<sign>.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DEEPEST = 24  # llguidance takes 30 levels of brackets
LAST_CHARACTER = 0x10FFFF


@dataclass(frozen=True, eq=False)
class Characters:
    """Any one of them."""

    ranges: tuple[tuple[int, int], ...]
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Chain:
    parts: tuple["Node", ...]


@dataclass(frozen=True, eq=False)
class Choice:
    parts: tuple["Node", ...]


@dataclass(frozen=True, eq=False)
class Repeat:
    part: "Node"
    least: int
    most: int | None


@dataclass(frozen=True, eq=False)
class Reference:
    name: str


Node = Characters | Chain | Choice | Repeat | Reference


def read_gbnf(source: str) -> dict[str, Node]:
    return _Reader(source).rules()


class _Reader:
    """A rule lasts until the next `name ::=`, so it may run over several lines."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._words = [word for word in _WORD.finditer(source) if word.lastgroup != "space"]
        self._next = 0

    def rules(self) -> dict[str, Node]:
        rules = {}
        while self._next < len(self._words):
            name = self._take("rule")
            if name is None:
                raise self._unexpected()
            rules[name] = self._choice(0)
        for word in self._words:
            if word.lastgroup == "name" and word[0] not in rules:
                raise self._mistake(word, f"there is no rule named {word[0]}")
        if "root" not in rules:
            raise PlimsollError('The grammar has no rule named root. Add one, such as root ::= "yes" | "no".')
        return rules

    def _take(self, kind: str, text: str | None = None) -> str | None:
        word = self._words[self._next] if self._next < len(self._words) else None
        if not word or word.lastgroup != kind or text not in (None, word[0]):
            return None
        self._next += 1
        return word[kind]

    def _choice(self, depth: int) -> Node:
        parts = [self._chain(depth)]
        while self._take("sign", "|"):
            parts.append(self._chain(depth))
        return parts[0] if len(parts) == 1 else Choice(tuple(parts))

    def _chain(self, depth: int) -> Node:
        parts = []
        while part := self._atom(depth):
            while sign := self._take("repeat"):
                part = self._repeat(part, sign)
            parts.append(part)
        return parts[0] if len(parts) == 1 else Chain(tuple(parts))

    def _atom(self, depth: int) -> Node | None:
        if name := self._take("name"):
            return Reference(name)
        if (text := self._take("literal")) is not None:
            codes = map(self._code, re.findall(_CHARACTER, text, re.DOTALL))
            return Chain(tuple(Characters(((code, code),)) for code in codes))
        if (text := self._take("set")) is not None:
            return self._set(text)
        if self._take("sign", "."):
            return Characters((), negated=True)
        if not self._take("sign", "("):
            return None
        opening = self._words[self._next - 1]
        if depth == _DEEPEST:
            raise self._mistake(opening, f"brackets are nested more than {_DEEPEST} deep")
        inner = self._choice(depth + 1)
        if self._take("sign", ")"):
            return inner
        if self._next < len(self._words) and self._words[self._next].lastgroup != "rule":
            raise self._unexpected()
        raise self._mistake(opening, "a ( is not closed")

    def _set(self, text: str) -> Characters:
        ends = re.findall(f"({_CHARACTER})(?:-({_CHARACTER}))?", text.removeprefix("^"), re.DOTALL)
        ranges = tuple((self._code(low), self._code(high or low)) for low, high in ends)
        if not text or any(low > high for low, high in ranges):
            raise self._just_read(f"[{text}] is empty or has a range that runs backwards")
        return Characters(ranges, text.startswith("^"))

    def _repeat(self, part: Node, sign: str) -> Repeat:
        counts = {"*": "0,", "+": "1,", "?": "0,1"}.get(sign, sign.strip("{}")).split(",")
        least, most = int(counts[0]), int(counts[-1]) if counts[-1].strip() else None
        if most is not None and most < least:
            raise self._just_read(f"{sign} runs backwards")
        return Repeat(part, least, most)

    def _code(self, character: str) -> int:
        if len(character) > 2:
            code = int(character[2:], 16)
        elif len(character) == 2 and character[1].isalnum() and character[1] not in _ESCAPES:
            raise self._just_read(f"GBNF has no escape {character}")
        else:
            code = ord(_ESCAPES.get(character[1:], character[-1]))
        if code > LAST_CHARACTER or 0xD800 <= code <= 0xDFFF:
            raise self._just_read(f"{character!a} is not a character")
        return code

    def _unexpected(self) -> PlimsollError:
        word = self._words[self._next]
        if word[0] in '"[':
            return self._mistake(word, f"a {word[0]} is not closed")
        if not self._next:
            return self._mistake(word, "it must begin with a rule, such as root ::= ...")
        return self._mistake(word, f"{word[0][:20]} is out of place")

    def _just_read(self, cause: str) -> PlimsollError:
        return self._mistake(self._words[self._next - 1], cause)

    def _mistake(self, word: re.Match[str], cause: str) -> PlimsollError:
        line = self._source.count("\n", 0, word.start()) + 1
        return PlimsollError(f"The grammar has a mistake on line {line}: {cause}.")
