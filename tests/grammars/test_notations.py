"""GBNF, Lark and regular expressions mean what they say, and a mistake in one is placed."""

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar
from plimsoll.grammars.checking import check_grammar
from plimsoll.grammars.lark import literal
from tests.grammars.conftest import acceptor

_ATOMS = [('"a"', "a"), ('"ab"', "ab"), ('""', ""), ("[b-c]", "[b-c]"), ("[^a]", "[^a]"), (".", ".")]
_REPEATS = st.sampled_from(["*", "+", "?", "{2}", "{0,2}", "{1,}", "{0}"])
# Each as GBNF and as one of Python's regular expressions.
_EXPRESSIONS = st.recursive(
    st.sampled_from(_ATOMS),
    lambda inner: (
        st.builds(lambda x, y: (f"{x[0]} {y[0]}", x[1] + y[1]), inner, inner)
        | st.builds(lambda x, y: (f"({x[0]} | {y[0]})", f"(?:{x[1]}|{y[1]})"), inner, inner)
        | st.builds(lambda x, sign: (f"({x[0]}){sign}", f"(?:{x[1]}){sign}"), inner, _REPEATS)
    ),
    max_leaves=6,
)
_TEXTS = ["".join(letters) for length in range(4) for letters in itertools.product("abc", repeat=length)]


@settings(max_examples=60)
@given(_EXPRESSIONS, _EXPRESSIONS)
def test_gbnf_without_recursion_is_exact_and_with_it_never_allows_too_much(first, second):
    plain = acceptor(Grammar("gbnf", f"root ::= first {second[0]}\nfirst ::= {first[0]}"))
    nested = acceptor(Grammar("gbnf", f'root ::= first {second[0]} | "(" root ")"\nfirst ::= {first[0]}'))
    for text in _TEXTS:
        matches = bool(re.fullmatch(first[1] + second[1], text))
        assert plain(text) == matches, text
        assert matches or not nested(text), text


@pytest.mark.parametrize(
    ("source", "good", "bad"),
    [
        ('root ::= "(" root ")" | word "s"\nword ::= [a-z]+', ["cats", "((ss))"], ["cat", "(cats"]),
        ('root ::= "[" root "]" | .* "END"', ["[a\nENDEND]"], ["[a]"]),
        (r'root ::= "\u00e9\x41\"\[/" [\]\-^/] [a-] # note', ['éA"[/^-', 'éA"[/]a'], ['éA"[/_a']),
        ('root ::=\r\n  start\r\n  | Start\r\nstart ::= "a"\r\nStart ::= | "b"', ["a", "b", ""], ["ab"]),
        ('root ::= root "+" root | [0-9]{1,2}', ["1+22+3"], ["1+", "123"]),
    ],
)
def test_gbnf(source, good, bad):
    accepts = acceptor(Grammar("gbnf", source))
    assert [text for text in good + bad if accepts(text)] == good


def test_the_grammars_that_textgen_ships(samples):
    json, items = (
        acceptor(Grammar("gbnf", (samples / "textgen" / "grammars" / name).read_text()))
        for name in ("json.gbnf", "list.gbnf")
    )
    assert json('{ "a": [1.5e3, true, {"b" : "c1"}],\n\t"d": null }') and not json('{"a": }')
    assert items("1. It's one.\n22. Two, too\n") and not items("1. One\n")


def test_a_regular_expression_covers_the_whole_reply():
    accepts = acceptor(Grammar("regex", r"^\d+/é$"))
    assert accepts("12/é")
    assert not any(map(accepts, ["12/", "12/é ", "x12/é", "٣/é"]))


@given(st.text(st.sampled_from('a"\\/\n\t\x00\x7f\u2028é😀'), min_size=1, max_size=4))
@settings(max_examples=30)
def test_a_literal_matches_its_text(text):
    assert acceptor(Grammar("lark", f"start: {literal(text)}"))(text)


@pytest.mark.parametrize(
    ("kind", "source", "words"),
    [
        ("gbnf", 'root ::= a\n\na ::= "x" b', "line 3: there is no rule named b"),
        ("gbnf", 'root ::= ("a"\nb ::= "b"', r"line 1: a \( is not closed"),
        ("gbnf", 'root ::= "a', 'a " is not closed'),
        ("gbnf", r"root ::= [\d]", r"no escape \\d"),
        ("gbnf", "root ::= [z-a]", "backwards"),
        ("gbnf", 'root = "a"', "must begin with a rule"),
        ("gbnf", 'answer ::= "a"', "no rule named root"),
        ("gbnf", "root ::= " + "(" * 5000, "nested more than"),
        ("gbnf", "root ::= " + "(" * 25 + '"a"' + ")" * 25, "nested more than 24"),
        ("lark", 'start: a\na: "x" b', r"\(line 2\): unknown name"),
        ("regex", "a(", "enforced: unclosed group.$"),
        ("regex", r"(a)\1", "backreferences"),
        ("regex", r"\bword", r"\\b"),
        ("regex", "\ud800", "surrogate"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_mistakes_are_placed(kind, source, words):
    with pytest.raises(PlimsollError, match=words):
        check_grammar(Grammar(kind, source))


@given(st.lists(st.sampled_from(["root", "a", "::=", *'"[]()|*{}1,\\^-.#\n ']), max_size=12))
@settings(max_examples=200)
def test_any_gbnf_is_taken_or_refused_in_its_own_terms(words):
    try:
        check_grammar(Grammar("gbnf", "root ::= " + "".join(words)))
    except PlimsollError as error:
        assert "mistake on line" in str(error)
