"""From GBNF to Lark.

llguidance is fast inside a terminal, but reads as much of one as it can and never goes back: after the
terminal `[a-z]+` it would never find an "s". Its own converter overlooks that. Here a part without recursion
becomes a terminal only if nothing that may follow it could also lengthen it.
"""

import functools
from dataclasses import dataclass

from plimsoll.grammars.gbnf_syntax import Chain, Characters, Choice, Node, Reference, Repeat, read_gbnf

# A set of characters is a bit for each in ASCII, and one for all the others.
_BEYOND_ASCII = 128


@dataclass(frozen=True)
class _Outline:
    may_be_empty: bool = False
    first: int = 0  # the characters that a match may begin with
    further: int = 0  # those that may lengthen a whole match
    regular: bool = False  # it reaches no rule that refers to itself


def gbnf_to_lark(source: str) -> str:
    return _Converter(read_gbnf(source)).lark()


class _Converter:
    def __init__(self, rules: dict[str, Node]) -> None:
        self._rules = rules
        self._numbers = {name: number for number, name in enumerate(rules)}
        self._outlines = dict.fromkeys(rules, _Outline())
        self._outline = functools.cache(self._work_out)
        self._follows = {"root": 0}  # for each rule that is not part of a terminal
        self._terminals: dict[str, str] = {}  # names by body
        settled = None
        while settled != self._outlines:
            settled = dict(self._outlines)
            self._outline.cache_clear()
            for name in reversed(rules):  # most grammars are written from the top down
                self._outlines[name] = self._outline(rules[name])

    def lark(self) -> str:
        bodies: dict[str, str] = {}
        written: dict[str, int] = {}
        while stale := [name for name, follow in self._follows.items() if written.get(name) != follow]:
            for name in stale:
                written[name] = self._follows[name]
                bodies[name] = self._as_rule(self._rules[name], written[name])
        regular = [name for name in self._rules if self._outlines[name].regular]
        return "\n".join(
            [
                f"start: rule{self._numbers['root']}",
                *(f"rule{self._numbers[name]}: {body}" for name, body in bodies.items()),
                *(f"RULE{self._numbers[name]}: {self._as_terminal(self._rules[name])}" for name in regular),
                *(f"{name}: {body}" for body, name in self._terminals.items()),
            ]
        )

    def _work_out(self, node: Node) -> _Outline:
        match node:
            case Characters():
                return _Outline(False, _bits(node), 0, True)
            case Reference(name):
                return self._outlines[name]
            case Repeat(part, least, most):
                inner = self._outline(part)
                further = inner.further | (inner.first if least != most else 0)
                return _Outline(inner.may_be_empty or not least, inner.first, further, inner.regular)
            case Chain(parts):
                return functools.reduce(
                    _one_then_other, map(self._outline, parts), _Outline(True, 0, 0, True)
                )
            case Choice(parts):
                return functools.reduce(_one_or_other, map(self._outline, parts))

    def _as_rule(self, node: Node, follow: int) -> str:
        outline = self._outline(node)
        if isinstance(node, Characters) or (outline.regular and not outline.further & follow):
            return self._terminals.setdefault(self._as_terminal(node), f"PART{len(self._terminals)}")
        match node:
            case Reference(name):
                self._follows[name] = self._follows.get(name, 0) | follow
                return f"rule{self._numbers[name]}"
            case Repeat(part, _, most):
                return _repeated(self._as_rule(part, follow | (0 if most == 1 else outline.first)), node)
            case Choice(parts):
                return f"({' | '.join(self._as_rule(part, follow) for part in parts)})"
            case Chain(parts):
                written = []
                for part in reversed(self._uncontested(parts)):
                    written.append(self._as_rule(part, follow))
                    inner = self._outline(part)
                    follow = inner.first | (follow if inner.may_be_empty else 0)
                return " ".join(reversed(written))

    def _uncontested(self, parts: tuple[Node, ...]) -> list[Node]:
        """In `.* "END"` the string must be read a character at a time too, or its first match would win."""
        loosened: list[Node] = []
        for part in parts:
            contested = loosened and self._outline(loosened[-1]).further & self._outline(part).first
            loosened += part.parts if contested and isinstance(part, Chain) else [part]
        return loosened

    def _as_terminal(self, node: Node) -> str:
        match node:
            case Characters(ranges, negated):
                listed = "".join(rf"\x{{{low:x}}}-\x{{{high:x}}}" for low, high in ranges)
                return f"/[{'^' * negated}{listed}]/" if ranges else "/(?s:.)/"
            case Reference(name):
                return f"RULE{self._numbers[name]}"
            case Repeat(part):
                return _repeated(self._as_terminal(part), node)
            case Choice(parts):
                return f"({' | '.join(map(self._as_terminal, parts))})"
            case Chain(parts):
                return " ".join(map(self._as_terminal, parts)) or '""'


def _repeated(body: str, repeat: Repeat) -> str:
    if repeat.most == 0:
        return '""'
    return f"({body}){{{repeat.least},{'' if repeat.most is None else repeat.most}}}"


def _bits(characters: Characters) -> int:
    bits = 0
    for low, high in characters.ranges:
        bits |= (2 << min(high, _BEYOND_ASCII)) - (1 << min(low, _BEYOND_ASCII))
    return ~bits & ((1 << _BEYOND_ASCII) - 1) | 1 << _BEYOND_ASCII if characters.negated else bits


def _one_then_other(one: _Outline, other: _Outline) -> _Outline:
    return _Outline(
        one.may_be_empty and other.may_be_empty,
        one.first | (other.first if one.may_be_empty else 0),
        other.further | (one.further if other.may_be_empty or one.further & other.first else 0),
        one.regular and other.regular,
    )


def _one_or_other(one: _Outline, other: _Outline) -> _Outline:
    may_be_empty, first = one.may_be_empty or other.may_be_empty, one.first | other.first
    further = one.further | other.further | (first if may_be_empty else 0)
    return _Outline(may_be_empty, first, further, one.regular and other.regular)
