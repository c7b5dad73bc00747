"""A grammar beside reasoning, control tokens, stop strings, bans, beams and other requests."""

import re

import pytest

from plimsoll.core.reply_form import Grammar, Reasoning, ReplyForm
from tests.grammars.conftest import END, PROMPT, TOKENIZER, SmallTokenizer, noisy_model, wanting
from tests.support.in_process import Runner

DIGITS = Grammar("regex", "[0-9]{2}")
THINK = frozenset({"<think>", "</think>"})
A, B = TOKENIZER.encode("a b")[::2]


def thinking(opens="<think>", closes="</think>", is_open=False, **more):
    return ReplyForm(DIGITS, Reasoning(opens, closes, is_open), THINK, **more)


@pytest.mark.parametrize(
    ("form", "text"),
    [
        (thinking(), "<think>\nany {text</think>\n\n42"),
        (thinking(), "42"),
        (thinking(is_open=True), "any text</think>42"),
        (thinking("[THINK]", "[/THINK]"), "[THINK]a [/ b[/THINK]\n42"),
        (thinking("<think>a", "</think>final"), "<think>ab</think> no </think>final42"),
        (thinking(written="<think>so far"), " so good</think>42"),
        (thinking(written="<think>done</think>\n4"), "2"),
    ],
)
@pytest.mark.parametrize("beams", [1, 2])
def test_reasoning_is_free(form, text, beams):
    reply = wanting(text).run(PROMPT, form=form, num_beams=beams, max_new_tokens=40)
    assert (reply.text, reply.done.reason) == (text, "end")


@pytest.mark.parametrize(
    ("form", "wanted", "expected"),
    [
        (thinking(), "no reasoning", r"<think>.*|\d\d"),
        (thinking(), "<think>a</think>no", r"<think>a</think>\n{0,3}\d\d"),
        (thinking(), "<think>a</think>" + "\n" * 20, r"<think>a</think>\n\n\d\d"),
        (thinking("[THINK]", "[/THINK]"), "[THINK]a[/THINK]!", r"(?!.*\]!).*"),
    ],
)
def test_the_answer_is_not(form, wanted, expected):
    assert re.fullmatch(expected, wanting(wanted).run(PROMPT, form=form, max_new_tokens=30).text, re.DOTALL)


def test_a_reply_does_not_end_inside_its_reasoning():
    reply = wanting("<think>a").run(PROMPT, form=thinking(), max_new_tokens=6, stop="a")
    assert reply.done.reason == "length"


def test_a_reply_that_does_not_fit_cannot_be_continued():
    failed = wanting("").run(PROMPT, form=ReplyForm(DIGITS, written="x")).events[0]
    assert failed.refused and "so far does not fit" in failed.message


def test_the_form_takes_the_place_of_the_options():
    assert wanting("42").run(PROMPT, form=ReplyForm(DIGITS), regex="[a-z]").text == "42"


def test_control_tokens_show_only_if_asked_for():
    runner, form = wanting("a[CALL]b<|turn|>"), ReplyForm(shown_markers=frozenset({"[CALL]"}))
    assert runner.run(PROMPT).text == "ab"
    assert runner.run(PROMPT, form=form).text == "a[CALL]b"
    assert runner.run(PROMPT, skip_special_tokens=False).text == "a[CALL]b<|turn|>"
    for beams in (1, 2):
        assert runner.run(PROMPT, form=form, stop="[CALL]", num_beams=beams).done.stop_string == "[CALL]"


def test_lark_reaches_a_shown_marker_as_text_and_another_by_name():
    form = ReplyForm(Grammar("lark", 'start: "[CALL]x" <|turn|>'), shown_markers=frozenset({"[CALL]"}))
    reply = Runner(noisy_model()).run(PROMPT, form=form)
    assert (reply.text, reply.tokens) == ("[CALL]x", TOKENIZER.encode("[CALL]x<|turn|>"))


def test_a_schema_spells_a_marker_out():
    reply = Runner(noisy_model()).run(PROMPT, json_schema={"const": "<|turn|>"})
    assert reply.text == '"<|turn|>"'


@pytest.mark.parametrize(
    ("grammar", "words", "refused"),
    [
        ("start: <|other|>", "unknown special token", True),
        ('start: a\na: a "x"', "no token of this model", True),
        ('start: /[xy]/ a\na: a "x"', "no token of this model", False),
    ],
)
def test_a_grammar_that_leads_nowhere_fails_and_does_not_end(grammar, words, refused):
    reply = Runner(noisy_model()).run(PROMPT, grammar=grammar)
    assert words in reply.failure
    assert reply.events[-1].refused == refused


@pytest.mark.parametrize("beams", [1, 2])
def test_a_stop_string_counts_only_where_the_text_is_valid(beams):
    reply = wanting("a,b,c,d").run(PROMPT, regex="a,b[,a-d]*", stop=",", num_beams=beams, max_new_tokens=9)
    assert (reply.text, reply.done.stop_string) == ("a,b", ",")
    assert "passed over" in reply.done.notices[0]


@pytest.mark.parametrize(
    "options",
    [
        {"ban_eos_token": True},
        {"min_length": 50},
        {"custom_token_bans": [A, B]},
        {"logit_bias": {END: 100, A: -100, TOKENIZER.encode("z")[0]: 100}},
        {"no_repeat_ngram_size": 1},
        {"top_k": 1, "xtc_probability": 1, "dry_multiplier": 5},
        {"mirostat_mode": 2, "top_n_sigma": 1, "typical_p": 0.2},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.parametrize(
    "way", [{}, {"temperature": 1}, {"num_beams": 2}, {"num_beams": 2, "temperature": 1}]
)
def test_the_grammar_outranks_other_options(options, way):
    reply = Runner(noisy_model()).run(PROMPT, regex="a-a-[bc]{2}", **options, **way)
    assert reply.done.reason == "end"
    assert re.fullmatch("a-a-[bc]{2}", reply.text)


def test_a_ban_holds_where_the_grammar_leaves_a_choice():
    assert wanting("bb").run(PROMPT, regex="[bc]{2}", custom_token_bans=[B]).text == "cc"
    assert wanting("b").run(PROMPT, regex="b+", ban_eos_token=True, max_new_tokens=3).text == "bbb"


def test_a_model_with_no_end_token_ends_with_its_grammar():
    reply = Runner(noisy_model(SmallTokenizer(end_ids=()))).run(PROMPT, regex="x[0-9]", max_new_tokens=2)
    assert reply.done.reason == "end"


def test_an_encoder_decoder_keeps_the_space_that_its_grammar_begins_with():
    reply = Runner(noisy_model(decoder_start=(2,))).run(PROMPT, regex=" x")
    assert reply.text == " x"


def test_beams_can_share_a_grammar_that_cannot_go_back():
    grammar = 'start: word "!"\nword[max_tokens=3]: /[a-z]+/'
    assert re.fullmatch("[a-z]+!", Runner(noisy_model()).run(PROMPT, grammar=grammar, num_beams=3).text)


def test_a_request_that_is_set_aside_resumes_its_grammar():
    patterns = ["[c-f]{20}x[0-9]{9}", "[0-9]{20}y[c-f]{9}"]
    alone = [Runner(noisy_model()).run(PROMPT, regex=each, temperature=1).text for each in patterns]
    runner = Runner(noisy_model(n_ctx=40))
    replies = [runner.add(PROMPT, regex=each, temperature=1) for each in patterns]
    runner.step(25)
    assert 0 < len(replies[1].text) < len(replies[0].text)
    runner.finish()
    assert [reply.text for reply in replies] == alone
    assert all(map(re.fullmatch, patterns, alone))
