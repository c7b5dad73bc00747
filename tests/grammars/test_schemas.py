"""Which schemas are taken, what is said of the others, and that what is written fits them."""

import json

import jsonschema
import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar
from plimsoll.grammars.checking import check_grammar
from plimsoll.grammars.lark import json_rule
from plimsoll.options.sampling import SamplingOptions
from tests.grammars.conftest import PROMPT, acceptor, noisy_model
from tests.support.in_process import Runner

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
# In the manner of zod and pydantic, by which agents describe their tools.
TOOL = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {
        "path": {"type": "string", "format": "path", "description": "A file", "minLength": 1},
        "limit": {"anyOf": [{"type": "integer", "exclusiveMinimum": 0}, {"type": "null"}], "default": None},
        "ratio": {"type": "number", "minimum": -1.7976931348623157e308, "maximum": 3.4e38},
        "edits": {"type": "array", "items": {"$ref": "#/$defs/Edit"}, "minItems": 1, "uniqueItems": False},
        "env": {"type": "object", "propertyNames": TEXT, "additionalProperties": TEXT},
        "not": {"const": {"if": "<|turn|>"}},
    },
    "required": ["path", "edits", "not"],
    "$defs": {"Edit": {"title": "Edit", "properties": {"how": {"enum": ["add", "é"]}}, "type": "object"}},
}
SCHEMAS = [
    {"type": "object"},
    TOOL,
    {
        "type": "array",
        "prefixItems": [{"type": "boolean"}, {"type": "string", "format": "date"}],
        "maxItems": 3,
    },
    {"type": "string", "pattern": r"^\d{2}[a-c\"]$"},
    {"type": "integer", "minimum": -20, "maximum": 300, "multipleOf": 7},
    {"type": "object", "properties": {"next": {"$ref": "#"}, "n": WHOLE}},
    {"allOf": [{"properties": {key: WHOLE}, "required": [key]} for key in "ab"], "type": "object"},
    {"oneOf": [{"type": "object", "properties": {"k": {"const": k}}, "required": ["k"]} for k in "ab"]},
    {"type": "object", "properties": {"a": WHOLE}, "required": ["a", "b"]},
    {"allOf": [{"enum": ["a\x01", "b\x7f"]}]},
    {"$ref": "#/components/Flag", "components": {"Flag": {"type": "boolean"}}},
]


def grammar(schema):
    return Grammar("json_schema", schema if isinstance(schema, str) else json.dumps(schema))


@pytest.mark.parametrize("schema", SCHEMAS, ids=range(len(SCHEMAS)))
def test_whatever_a_random_model_writes_fits(schema):
    runner = Runner(noisy_model())
    replies = [runner.run(PROMPT, json_schema=schema, temperature=1, top_p=1, seed=seed) for seed in range(6)]
    ended = [reply.text for reply in replies if reply.done.reason == "end"]
    assert len(ended) > 2
    for text in ended:
        jsonschema.Draft202012Validator(schema).validate(json.loads(text))


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"properties": {"a": {"uniqueItems": True}}}, r"uniqueItems \(at #/properties/a\)"),
        ({"items": {"not": TEXT}, "x-guidance": {"lenient": True}}, "keyword not"),
        ({"if": TEXT, "then": TEXT}, "keyword if"),
        ({"oneOf": [TEXT, {"minLength": 2}], "x-guidance": {"lenient": True}}, "oneOf may overlap"),
        ({"type": "string", "pattern": "(?!a)."}, r"pattern .*look-around"),
        ({"$ref": "other.json"}, "nothing is ever fetched"),
        ({"$ref": "#/$defs/gone"}, "gone"),
        ({"type": "strng"}, "strng"),
        ({"type": "integer", "minimum": 5, "maximum": 2}, "minimum"),
        ('{\n"type": object}', "line 2, column 9"),
        ('{"const": NaN}', "NaN"),
        ("[1]", "must be an object"),
        ('{"items":' * 101 + "{}" + "}" * 101, "nested more than 100"),
        ("[" * 100_000, "nested more than"),
        ({"description": "x" * 2_000_000}, "Shorten it to 2,000,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_schema_that_cannot_be_enforced_is_refused_by_name(schema, words):
    with pytest.raises(PlimsollError, match=words):
        SamplingOptions().updated({"json_schema": schema})


def test_a_chain_that_would_overflow_the_stack_is_refused_and_a_merely_large_schema_is_not():
    chain = "".join(f"a{n}:a{n + 1}\n" for n in range(30_000))
    with pytest.raises(PlimsollError, match="too deeply nested"):
        check_grammar(Grammar("lark", f'start:a0\n{chain}a30000:"b"'))
    assert check_grammar(grammar({"properties": {f"key{n}": TEXT for n in range(400)}})) == ()


def test_a_check_that_takes_too_long_is_ended_and_names_its_limit(monkeypatch):
    monkeypatch.setattr("plimsoll.grammars.checking._TIME_LIMIT_SECONDS", 0.001)
    with pytest.raises(PlimsollError, match=r"JSON schema takes over 0\.001 seconds to check"):
        check_grammar(grammar({"properties": {f"slow{n}": TEXT for n in range(2_000)}}))


def test_no_process_is_started_for_a_grammar_that_is_too_long(monkeypatch):
    monkeypatch.setattr("plimsoll.grammars.checking.Service", None)
    with pytest.raises(PlimsollError, match="2,000,001 characters"):
        check_grammar(Grammar("regex", "a" * 2_000_001))


def test_hints_and_misspelt_keywords_are_named_in_a_notice():
    schema = {"type": "string", "format": "path", "maxlength": 3, "title": "T", "x-order": 1}
    (notice,) = check_grammar(grammar(schema))
    assert notice.endswith("enforced: the format path, the keyword maxlength.")
    assert Runner(noisy_model()).run(PROMPT, json_schema=schema).done.notices == (notice,)


def test_a_lenient_rule_enforces_the_rest():
    items = {"type": "string", "pattern": r"^(?!\.).+", "maxLength": 1}
    rule = json_rule({"type": "array", "uniqueItems": True, "items": items}, strict=False)
    assert "uniqueItems" in rule.notices[0] and "pattern" in rule.notices[0]
    accepts = acceptor(Grammar("lark", f"start: {rule.text}"))
    assert accepts('["a", "a"]') and not accepts('["ab"]')


def test_white_space_is_bounded():
    accepts = acceptor(grammar({"type": "object"}))
    value = {"a": [1, {"b": "é"}]}
    assert all(accepts(json.dumps(value, **form)) for form in ({}, {"indent": 4}, {"separators": ",:"}))
    assert not any(map(accepts, ["{  }", "{\n\n}", "{\n" + " " * 41 + "}", " {}", "{} "]))


def test_unlisted_keys_come_only_if_asked_for_and_cannot_pose_as_listed_ones():
    schema = {"type": "object", "properties": {"a": WHOLE}}
    assert not acceptor(grammar(schema))('{"b": 1}')
    accepts = acceptor(grammar(schema | {"additionalProperties": True}))
    assert accepts('{"b": "x"}')
    assert not accepts('{"a": 1, "a": "x"}') and not accepts(r'{"a": 1, "\u0061": "x"}')


def test_one_kind_takes_the_place_of_another():
    options = SamplingOptions().updated({"regex": "a+"}).updated({"grammar_string": 'root ::= "a"'})
    assert options.structure == Grammar("gbnf", 'root ::= "a"')
    assert options.updated({"json_schema": None}).structure == options.structure
    assert options.updated({"json-schema": {}}).structure == Grammar("json_schema", "{}")
    assert options.updated({"grammar": 'start: "a"'}).structure.kind == "lark"
    with pytest.raises(PlimsollError, match="only one of json_schema and regex"):
        options.updated({"regex": "a", "json_schema": "{}"})
