"""Reading the calls that a model chose to make."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.prompts.pieces import Answer, CallArguments, CallStart, Reply
from tests.prompts.exchanges import (
    CALLS,
    CODER,
    FAMILIES,
    GEMMA,
    HARMONY,
    HERMES,
    LLAMA,
    NEXT,
    TOOLS,
    calls_of,
    info,
    read,
    read_parts,
    tool,
    written_calls,
)

AWKWARD = {
    "city": 'Zü "rich"\n\t{a: [1]} \\n </b> 서울',
    "days": -3,
    "exact": True,
    "hours": [1, 2.5],
    "style": {"tone": "dry, very"},
    "unit": "C",
}
OSLO = ("weather", {"city": "Oslo"})


def test_the_calls_that_each_template_writes_are_read_back(prepare, renderer, sample_templates):
    calls = [("weather", AWKWARD), ("clock", {}), ("weather", {"city": "007"})]
    known = set()
    for name, template in sample_templates.items():
        if call_format := renderer.habits(info(template)).call_format:
            some = calls if call_format.separator is not None else calls[:1]
            text = written_calls(renderer, template, some)
            reply = read(prepare(name, tools=TOOLS, thinking=False), text)
            assert (calls_of(reply), reply.answer) == (some, ""), name
            known.add(name)
    assert known >= set(FAMILIES.values()) - {FAMILIES["gemma-2"]}


@pytest.mark.parametrize(
    ("family", "text", "answer", "calls"),
    [
        ("qwen", f"<think>\n{HERMES}\n</think>\n\nI will look.\n\n{HERMES}\n", "I will look.", [OSLO]),
        ("qwen", f"Before.\n{HERMES}\n{HERMES}\nAfter.", "Before.\nAfter.", [OSLO, OSLO]),
        ("qwen", HERMES.removesuffix("</tool_call>"), "", [OSLO]),
        ("qwen", '<tool_call>{"arguments": {"city": "Oslo"}, "name": "weather"}</tool_call>', "", [OSLO]),
        ("qwen", '<tool_call>{"name": "weather", "arguments": "{\\"city\\": \\"Oslo\\"}"}', "", [OSLO]),
        ("qwen", '<tool_call>{"name": "clock"}</tool_call>', "", [("clock", {})]),
        ("qwen", HERMES.replace("Oslo", "a\n</tool_call>"), "", [("weather", {"city": "a\n</tool_call>"})]),
        ("qwen", f"Use <tool_call> so: {HERMES}", "Use <tool_call> so:", [OSLO]),
        ("chatml", f"<tool_call>[{LLAMA}, {LLAMA}]</tool_call>", "", [OSLO, OSLO]),
        ("chatml", f"```json\n{LLAMA}\n```", "", [OSLO]),
        ("qwen-coder", CODER.removeprefix("<tool_call>\n"), "", [OSLO]),
        (
            "qwen-coder",
            CODER.replace("Oslo", "\n </parameter> \n"),
            "",
            [("weather", {"city": "\n </parameter> \n"})],
        ),
        ("llama", f"<|python_tag|>{LLAMA}; {LLAMA}", "", [OSLO, OSLO]),
        ("ministral", '[THINK]Hm.[/THINK]Wait.[TOOL_CALLS]weather[ARGS]{"city": "Oslo"}', "Wait.", [OSLO]),
        ("gemma", f"<|channel>thought\nHm.<channel|>{GEMMA}", "", [OSLO]),
        ("gemma", '<|tool_call>call:weather{ city: "Oslo" }<tool_call|>', "", [OSLO]),
        ("gpt-oss", f"<|channel|>analysis<|message|>Hm.{NEXT}{HARMONY}<|call|>", "", [OSLO]),
        ("gpt-oss", f"<|channel|>commentary<|message|>I will look.{NEXT}{HARMONY}", "I will look.", [OSLO]),
    ],
)
def test_calls_as_models_write_them(prepare, family, text, answer, calls):
    reply = read(prepare(family, tools=TOOLS), text)
    assert (reply.answer, calls_of(reply)) == (answer, calls)


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("qwen", "The <tool_call> tag, and <tool_ca"),
        ("qwen", HERMES.replace("weather", "unknown")),
        ("qwen", HERMES.replace('"Oslo"', "Oslo")),
        ("qwen", HERMES.replace('"Oslo"', "1e999")),
        ("qwen", HERMES.replace('{"city": "Oslo"}', "[1]")),
        ("qwen", HERMES[:-20]),
        ("qwen-coder", CODER[:-30]),
        ("llama", '{"name": "Ada", "parameters": {}}'),
        ("llama", '{"name": "weather"}'),
        ("llama", json.dumps(TOOLS[0]["function"])),
        ("llama", "[1, 2] and {a}"),
        ("ministral", '[TOOL_CALLS]weather[ARGS]{"city": '),
        ("gemma", GEMMA.replace("city:", "")),
    ],
)
def test_what_is_no_call_stays_text(prepare, family, text):
    assert read(prepare(family, tools=TOOLS), text) == Reply(answer=text)


def test_deep_brackets_stay_text(prepare):
    for family, start in (("qwen", HERMES[:45]), ("gemma", "<|tool_call>call:weather")):
        text = start + '{"city":' + "[" * 5000 + "]" * 5000 + "}}"
        assert read_parts(prepare(family, tools=TOOLS), [text]) == Reply(answer=text)


def test_a_message_to_an_unknown_function_stays_text(prepare):
    reply = read(prepare("gpt-oss", tools=TOOLS), HARMONY.replace("weather", "search"))
    assert reply == Reply(answer='to=search {"city":"Oslo"}')


@pytest.mark.parametrize("options", [{}, {"tools": TOOLS, "tool_choice": "none"}])
def test_without_tools_there_are_no_calls(prepare, options):
    exchange = prepare("qwen", **options)
    assert "weather function" not in exchange.chat.prompt.text
    assert read(exchange, HERMES) == Reply(answer=HERMES)


def test_only_one_call_is_given_unless_parallel(prepare):
    exchange = prepare("qwen", tools=TOOLS, parallel_calls=False)
    assert calls_of(read(exchange, f'{HERMES}\n<tool_call>{{"name": "clock"}}</tool_call>')) == [OSLO]


def test_words_stream_at_once_and_each_call_when_it_is_whole(prepare):
    parser = prepare("qwen", tools=TOOLS).new_parser()
    assert parser.feed("I will look." + HERMES[:50]) == [Answer("I will look.")]
    assert parser.feed(HERMES[50:]) == [CallStart(0, "weather"), CallArguments(0, '{"city": "Oslo"}')]
    assert parser.feed(HERMES)[0] == CallStart(1, "weather")


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"type": "string"}, "7", "7"),
        ({"type": "string"}, '"quoted"', '"quoted"'),
        ({"type": "integer"}, " 7 ", 7),
        ({"type": "integer"}, "seven", "seven"),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "boolean"}, "False", False),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": ["string", "null"]}, "7", "7"),
        ({"anyOf": [{"type": "string"}, {"type": "number"}]}, "7", 7),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"$ref": "#/properties/text"}, "true", "true"),
        ({"$ref": "#/properties/value"}, "true", True),
        ({}, "[1]", [1]),
    ],
)
def test_tagged_values_are_typed_by_the_schema(prepare, schema, written, value):
    exchange = prepare("qwen-coder", tools=[tool("weather", value=schema, text={"type": "string"})])
    text = CODER.replace("city", "value").replace("Oslo", written)
    assert read(exchange, text).calls[0].arguments == json.dumps({"value": value})


FRAGMENTS = [
    *("<think>", "</think>", "[THINK]", "[/THINK]", "<|channel>thought", "<channel|>", NEXT, "<|channel|>"),
    *("analysis", "final", "<|message|>", "<|end|>", "<tool_call>", "</tool_call>", "[TOOL_CALLS]", "```"),
    *(" ", "\n", "\\", '"', "{", "}", "[", "]", ",", "<", "é"),
]


@pytest.mark.parametrize("family", CALLS)
def test_any_text_is_read_alike_however_it_is_split_and_loses_no_words(prepare, family):
    exchange, sample = prepare(family, tools=TOOLS), CALLS[family]
    places = st.integers(0, len(sample))
    parts = st.one_of(
        st.sampled_from([*FRAGMENTS, " ¤ "]),
        st.just(sample),
        places.map(lambda place: sample[:place]),
        places.map(lambda place: sample[place:]),
    )

    @settings(max_examples=60)
    @given(st.lists(parts, max_size=8).map("".join))
    def check(text):
        reply = read(exchange, text)
        assert all(isinstance(arguments, dict) for _, arguments in calls_of(reply))
        kept = reply.reasoning + reply.answer + "".join(call.arguments for call in reply.calls)
        assert kept.count("¤") == text.count("¤")

    check()


@pytest.mark.parametrize("family", ["qwen", "qwen-coder", "glm", "llama", "ministral", "gemma", "gpt-oss"])
def test_any_arguments_survive_the_round_trip(prepare, renderer, sample_templates, family):
    exchange = prepare(family, tools=TOOLS, thinking=False)
    texts = st.text('ab <>/{}[]:,"\\\n\té🙂', max_size=12)
    values = st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3)
        ),
        max_leaves=5,
    )

    @settings(max_examples=20)
    @given(texts, values)
    def check(city, value):
        calls = [("weather", {"city": city, "style": {"more": value}})]
        text = written_calls(renderer, sample_templates[FAMILIES[family]], calls)
        assert calls_of(read(exchange, text)) == calls

    check()
