"""The grammars of calls, against llguidance itself."""

import itertools
import json
import random

import jsonschema
import pytest
from llguidance import LLMatcher, LLTokenizer

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar
from plimsoll.prompts.calls import enforcing
from plimsoll.prompts.calls.enforcing import MOST_FORCED_CALLS
from plimsoll.prompts.calls.values import valid_json
from plimsoll.prompts.pieces import CallArguments, CallStart, Reply
from tests.prompts.exchanges import FAMILIES, QUESTION, TOOLS, calls_of, read, tool, written_calls

BYTES = LLTokenizer("byte")
FORMATS = [
    "chatml",
    "qwen",
    "qwen-coder",
    "glm",
    "llama",
    "nemo",
    "mistral-small",
    "gemma",
    "gpt-oss",
    "functionary",
]
# The formats with unquoted strings must fall back on JSON for these.
LIMITED = tool(
    "limited",
    required=["code", "next"],
    code={"type": "string", "pattern": "^[a-c]{2}$"},
    next={"anyOf": [{"$ref": "#/properties/code"}, {"type": "null"}]},
)
OPTIONAL = tool("optional", a={"type": "integer"}, b={"type": "string", "enum": ["1", "true"]})
ALL = [*TOOLS, LIMITED, OPTIONAL]
SCHEMAS = {one["function"]["name"]: one["function"]["parameters"] for one in ALL}


def matcher(exchange):
    return LLMatcher(BYTES, exchange.form.grammar.source, log_level=0)


def accepts(exchange, text):
    state = matcher(exchange)
    return state.consume_tokens(list(text.encode())) and state.is_accepting()


def random_reply(exchange, seed):
    """A walk through the grammar that leans towards closing whatever is open."""
    state, chance, text = matcher(exchange), random.Random(seed), bytearray()
    while not (state.is_accepting() and (state.is_stopped() or chance.random() < 0.5)):
        mask = state.compute_logit_bias()
        allowed = [byte for byte in range(128) if mask[byte]]
        assert allowed, (text, state.get_error())
        step = [chance.choices(allowed, [12 if chr(byte) in '"]},' else 1 for byte in allowed])[0]]
        if len(allowed) == 128 and chance.random() < 0.2:  # in a string without quotes
            step = next(
                list(end) for end in (b'<|"|>', b"</arg_value>", b"\n</parameter>") if closes(exchange, end)
            )
        assert state.consume_tokens(step), (text, state.get_error())
        text += bytes(step)
    return text.decode()


def closes(exchange, marker):
    return json.dumps(marker.decode().strip())[1:-1] in exchange.form.grammar.source


@pytest.mark.parametrize("family", FORMATS)
def test_whatever_the_grammar_allows_is_a_valid_call(prepare, family):
    exchange = prepare(family, tools=ALL, tool_choice="required", thinking=False)
    called = set()
    for seed in range(25):
        text = random_reply(exchange, seed)
        reply = read(exchange, text)
        assert not reply.answer, text
        assert 1 <= len(reply.calls) <= MOST_FORCED_CALLS, text
        for name, arguments in calls_of(reply):
            jsonschema.validate(arguments, {**SCHEMAS[name], "additionalProperties": False})
            called.add(name)
    assert called == SCHEMAS.keys()


@pytest.mark.parametrize(
    "family", ["qwen", "qwen-coder", "glm", "llama", "mistral-small", "ministral", "gemma"]
)
def test_the_grammar_allows_a_call_as_the_family_writes_it(prepare, renderer, sample_templates, family):
    def allows(*calls, **options):
        exchange = prepare(family, tools=TOOLS, **{"tool_choice": "required", **options})
        return accepts(exchange, written_calls(renderer, sample_templates[FAMILIES[family]], calls))

    good = ("weather", {"city": 'a "b"\n<c>', "days": 2, "hours": [1, 2.5], "unit": "F"})
    assert allows(good)
    assert allows(("clock", {}))
    assert allows(good, tool_choice={"name": "weather"})
    assert not allows(good, tool_choice={"name": "clock"})
    for arguments in ({}, {"city": "a", "days": "two"}, {"city": "a", "unit": "K"}, {"city": "a", "x": 1}):
        assert not allows(("weather", arguments))
    if family != "llama":
        assert allows(good, good)
        assert not allows(good, good, parallel_calls=False)
        assert not allows(good, good, tool_choice={"name": "weather"})


def test_the_choice_does_not_change_the_prompt(prepare):
    choices = ("auto", "required", {"name": "clock"})
    assert len({prepare(tools=TOOLS, tool_choice=choice).chat.prompt for choice in choices}) == 1


def test_a_forced_call_streams_as_it_is_written(prepare):
    parser = prepare("qwen-coder", tools=TOOLS, tool_choice="required").new_parser()
    pieces = parser.feed('<tool_call>\n<function=weather>\n<parameter=city>\n"Os')
    assert pieces == [CallStart(0, "weather"), CallArguments(0, '{"city": "\\"Os')]
    assert parser.feed("lo\n") == [CallArguments(0, "lo")]
    assert parser.feed("</parameter>\n</function>") == [CallArguments(0, '"}')]


@pytest.mark.parametrize("family", FORMATS)
def test_a_forced_call_that_is_cut_off_does_not_pass_for_a_whole_one(prepare, family):
    exchange = prepare(family, tools=TOOLS, tool_choice={"name": "weather"}, thinking=False)
    text = random_reply(exchange, 0)
    (whole,) = read(exchange, text).calls
    for end in range(0, len(text), 3):
        reply = read(exchange, text[:end])
        assert reply.answer == "" or not reply.calls, text[:end]
        assert all(call == whole or valid_json(call.arguments) is None for call in reply.calls), text[:end]


def test_a_forced_call_may_follow_reasoning_or_a_begun_answer(prepare):
    for family, thought in (
        ("qwen", "<think>\nHm.\n</think>\n\n"),
        ("gpt-oss", "Hm.<|end|><|start|>assistant"),
    ):
        options = {"tools": TOOLS, "tool_choice": {"name": "clock"}}
        exchange = prepare(family, **options)
        assert thought.rstrip().endswith(exchange.form.reasoning.closes)
        reply = read(exchange, thought + random_reply(exchange, 0))
        assert (reply.reasoning, reply.answer, calls_of(reply)) == ("Hm.", "", [("clock", {})])
        begun = [QUESTION, {"role": "assistant", "content": "I will look."}]
        exchange = prepare(family, begun, continue_last=True, **options)
        assert (exchange.form.reasoning, exchange.form.written) == (None, "")
        assert calls_of(read(exchange, random_reply(exchange, 0))) == [("clock", {})]


@pytest.mark.parametrize("family", FORMATS)
@pytest.mark.parametrize(
    ("grammar", "answer"),
    [
        (Grammar("json_schema", '{"type": "object"}'), '{"note": "<tool_call>[TOOL_CALLS]<|tool_call>"}'),
        (Grammar("json_schema", '{"type": "object"}'), '{"name": "Ada"}'),
        (Grammar("json_schema", '{"type": "array"}'), "[1]"),
        (Grammar("gbnf", 'root ::= "yes" | "no"'), "yes"),
    ],
)
def test_with_tools_and_a_grammar_the_reply_is_a_call_or_fits(prepare, family, grammar, answer):
    exchange = prepare(family, tools=TOOLS, grammar=grammar, thinking=False)
    header = "<|channel|>final<|message|>" if family == "gpt-oss" else ""
    assert accepts(exchange, header + answer)
    assert not accepts(exchange, header + "Sunny.")
    assert read(exchange, header + answer) == Reply(answer=answer)
    call = random_reply(prepare(family, tools=TOOLS, tool_choice={"name": "weather"}), 1)
    assert accepts(exchange, call)
    assert [name for name, _ in calls_of(read(exchange, call))] == ["weather"]


def test_a_keyword_that_cannot_be_enforced_is_noted_or_refused_if_strict(prepare):
    odd = tool("tag", tags={"type": "array", "uniqueItems": True})
    (note,) = prepare(tools=[odd], tool_choice="required").chat.notes
    assert "tag" in note
    assert "uniqueItems" in note
    odd["function"]["strict"] = True
    assert prepare(tools=[odd]).form.grammar is None
    with pytest.raises(PlimsollError, match=r"parameters of tag.*uniqueItems"):
        prepare(tools=[*TOOLS, odd], tool_choice="required")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tool_choice": "required"}, "no tools"),
        ({"tools": TOOLS, "tool_choice": "any"}, "tool_choice is 'any'"),
        ({"tools": TOOLS, "tool_choice": {"name": "other"}}, "Choose from weather, clock"),
        ({"tools": [*TOOLS, tool("weather")]}, "Two tools"),
        ({"tools": [tool("f", a={"minimum": float("nan")})]}, "not finite"),
        ({"tools": [tool("f", a=json.loads('{"items":' * 400 + "{}" + "}" * 400))]}, "nested more than 64"),
        ({"tools": [tool('a"b')]}, "cannot be named"),
        ({"tools": [{"type": "web_search"}]}, "must be a function"),
        ({"tools": [{"function": {"name": "f", "parameters": {"type": "string"}}}]}, "parameters of f"),
        ({"tools": [tool("f", a={"type": "word"})], "tool_choice": "required"}, "parameters of f"),
    ],
)
def test_bad_tools_are_refused(prepare, options, message):
    with pytest.raises(PlimsollError, match=message):
        prepare(**options)


def many_tools(count):
    kinds = [{"type": "string"}, {"type": "integer"}, {"type": "array", "items": {"type": "string"}}]
    fields = {f"a_long_parameter_{n}": kinds[n % 3] for n in range(25)}
    return [tool(f"tool_{n}", **fields) for n in range(count)]


def test_a_call_to_one_of_a_hundred_large_tools_can_be_forced(prepare, monkeypatch):
    monkeypatch.setattr(enforcing, "check_grammar", lambda _: ())  # the matcher compiles it all the same
    exchange = prepare("gemma", tools=many_tools(100), tool_choice="required")
    assert len(exchange.form.grammar.source) > 500_000 and any(matcher(exchange).compute_logit_bias())


@pytest.mark.parametrize("required", ["", "a", "c", "e", "bd"])
def test_any_choice_of_arguments_with_the_required_ones_is_allowed_in_order(prepare, required):
    five = tool("f", required=list(required), **{name: {"type": "integer"} for name in "abcde"})
    exchange = prepare("gemma", tools=[five], tool_choice="required", thinking=False)
    for count in range(6):
        for names in [*itertools.combinations("abcde", count), "aa", "ec"]:
            call = f"<|tool_call>call:f{{{','.join(f'{name}:1' for name in names)}}}<tool_call|>"
            assert accepts(exchange, call) == (names not in ("aa", "ec") and set(required) <= set(names))


def test_too_many_tools_to_force_are_refused_without_a_trial_of_each(prepare, monkeypatch):
    monkeypatch.setattr(enforcing, "check_grammar", None)
    with pytest.raises(PlimsollError, match=r"these 220 tools .* the limit is 2,000,000"):
        prepare("gemma", tools=many_tools(220), tool_choice="required")
