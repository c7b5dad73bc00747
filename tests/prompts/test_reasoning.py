import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar, Reasoning
from plimsoll.prompts.exchange import prepare_exchange
from plimsoll.prompts.pieces import Answer, Reply, Thought
from plimsoll.prompts.thinking import can_switch_thinking, thinking_style
from tests.prompts.exchanges import CHATML, QUESTION, info, read

R1 = "deepseek-ai-DeepSeek-R1-Distill-Llama-8B"
ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"
SCHEMA = Grammar("json_schema", '{"type": "object"}')
VARIABLES = {"functions": "[]", "datetime": "now"}


@pytest.mark.parametrize(
    ("family", "text", "reasoning", "answer"),
    [
        ("qwen", "<think>\nHm, a < b.\n</think>\n\nYes.\n", "Hm, a < b.", "Yes.\n"),
        ("qwen", "<think>\n\n</think>\n\nYes.", "", "Yes."),
        ("qwen", "<think>\nHm \n</thi", "Hm \n</thi", ""),
        ("qwen", "<thi", "", "<thi"),
        ("qwen", "Write <think>a</think> first.", "", "Write <think>a</think> first."),
        ("qwen", "<think>a</think>It ends with </think>.", "a", "It ends with </think>."),
        (R1, "Hm.\n</think>\n\nYes.", "Hm.", "Yes."),
        (R1, "<think>\nHm.\n</think>\n\nYes.", "Hm.", "Yes."),
        (R1, "Never closed", "Never closed", ""),
        ("chatml", " Yes.", "", "Yes."),
        ("chatml", "\n    indented", "", "\n    indented"),
        ("chatml", " <think>Hm.</think> Yes.", "Hm.", "Yes."),
        ("ministral", "[THINK]Hm.[/THINK]Yes.", "Hm.", "Yes."),
        ("gemma", "<|channel>thought\nHm.\n<channel|>Yes.", "Hm.", "Yes."),
        ("gpt-oss", f"{ANALYSIS}Hm.{FINAL}Yes.", "Hm.", "Yes."),
        ("gpt-oss", f"{ANALYSIS}Hm.<|end|><|start|>assistant<|channel|>fin", "Hm.", ""),
        ("gpt-oss", "<|channel|>final<|message|>Yes.<|return|>", "", "Yes."),
        ("gpt-oss", "No header.", "", "No header."),
        ("Cohere2MoE", "Hm.<|END_THINKING|><|START_TEXT|>Yes.<|END_TEXT|>", "Hm.", "Yes."),
    ],
)
def test_reasoning_is_split_from_the_answer(prepare, family, text, reasoning, answer):
    assert read(prepare(family), text) == Reply(reasoning, answer)


def test_only_what_may_be_a_marker_is_held_back(prepare):
    parser = prepare("qwen").new_parser()
    assert parser.feed("<think>\nHm </th") == [Thought("Hm")]
    assert parser.feed("at") == [Thought(" </that")]
    assert parser.feed("</think>\n\nYes <") == [Answer("Yes <")]


def test_the_reasoning_that_a_template_writes_is_read_back(prepare, renderer, sample_templates):
    reply = {"role": "assistant", "content": "The answer.", "reasoning_content": "The thought."}
    compared = 0
    for name, template in sample_templates.items():
        exchange = prepare(name, thinking=True, variables=VARIABLES)
        variables = {**VARIABLES, "enable_thinking": True}
        text = renderer.render(info(template), [QUESTION, reply], None, variables, False).prompt.text
        if "The thought." in text:
            style = thinking_style(info(template))
            start = text.rindex("The thought." if exchange.form.reasoning.is_open else style.opens)
            written = text[start : text.index("The answer.")] + "The answer."
            assert read(exchange, written) == Reply("The thought.", "The answer."), name
            compared += 1
    assert compared >= 20


def test_every_reasoning_template_can_be_switched(prepare, sample_templates):
    for name, template in sample_templates.items():
        style = thinking_style(info(template))
        if not style:
            continue
        assert can_switch_thinking(info(template))
        off, on = (prepare(name, thinking=thinking) for thinking in (False, True))
        closed = (style.opens if style.answer_opens else "") + style.closes
        assert off.chat.prompt.text.removesuffix(style.answer_opens).rstrip().endswith(closed), name
        assert off.form.reasoning is None, name
        assert read(off, "Yes.") == Reply(answer="Yes."), name
        assert on.form.reasoning, name
        assert not on.chat.prompt.text.rstrip().endswith(closed), name


def test_a_template_without_reasoning_is_left_alone(prepare):
    assert not can_switch_thinking(info(CHATML))
    assert prepare(thinking=False).chat == prepare().chat
    assert prepare().form.reasoning is None


def test_a_user_cannot_open_the_reasoning(renderer):
    tokenizer = info("{# </think> #}{{ messages[0].content }}", visible_markers=frozenset({"<think>"}))
    exchange = prepare_exchange(renderer, tokenizer, [{"role": "user", "content": "Say <think>"}])
    assert read(exchange, "Yes.") == Reply(answer="Yes.")


def test_a_schema_is_for_the_answer_only(prepare):
    form = prepare("qwen", grammar=SCHEMA).form
    assert (form.grammar, form.reasoning) == (SCHEMA, Reasoning("<think>", "</think>"))
    assert prepare(R1, grammar=SCHEMA).form.reasoning.is_open
    exchange = prepare("gpt-oss", grammar=SCHEMA)
    assert exchange.form.reasoning == Reasoning(ANALYSIS, FINAL, is_open=True)
    assert read(exchange, f'Hm.{FINAL}{{"a": "<|end|>"}}') == Reply("Hm.", '{"a": "<|end|>"}')


def test_text_that_a_grammar_demands_is_not_taken_for_a_marker(prepare):
    exchange = prepare(grammar=Grammar("regex", " <think>a</think>"))
    assert read(exchange, " <think>a</think>") == Reply(answer=" <think>a</think>")


def test_the_control_tokens_that_are_read_are_shown(prepare):
    exchange = prepare("ministral", markers={"[THINK]", "[/THINK]", "[INST]", "[TOOL_CALLS]"})
    assert exchange.form.shown_markers == {"[THINK]", "[/THINK]"}


@pytest.mark.parametrize(
    ("family", "reasoning", "content", "tail", "rest", "reply"),
    [
        ("chatml", None, "It is", "It is", " warm.", Reply("", " warm.")),
        ("qwen", "Let me", "", "<think>\nLet me", " see.\n</think>\n\nYes.", Reply(" see.", "Yes.")),
        ("qwen", "Hm.", "It is", "<think>\nHm.\n</think>\n\nIt is", " <think>", Reply("", " <think>")),
        ("qwen", None, "<think>\nLet me", "<think>\nLet me", " see.</think>Yes.", Reply(" see.", "Yes.")),
        (R1, "Let me", "", "Let me", " see.</think>Yes.", Reply(" see.", "Yes.")),
        (R1, None, "It is", "\n</think>\n\nIt is", " warm.", Reply("", " warm.")),
        ("glm", "Hm.", "It is", "Hm.</think>It is", " warm.", Reply("", " warm.")),
        ("gpt-oss", "Let me", "", f"{ANALYSIS}Let me", f" see.{FINAL}Yes.", Reply(" see.", "Yes.")),
        ("gpt-oss", "Hm.", "It is", f"{ANALYSIS}Hm.{FINAL}It is", " warm.", Reply("", " warm.")),
        ("llama-cpp-rwkv-world", None, "It is", " It is", " warm.", Reply("", " warm.")),
    ],
)
def test_continue_adds_the_partial_reply_to_its_prompt(
    prepare, family, reasoning, content, tail, rest, reply
):
    begun = {"role": "assistant", "content": content, "reasoning_content": reasoning}
    exchange = prepare(family, [QUESTION, begun], continue_last=True)
    assert exchange.chat.prompt.text == prepare(family).chat.prompt.text + tail
    assert read(exchange, rest) == reply


def test_a_control_marker_in_a_continued_reply_stays_text(prepare):
    begun = {"role": "assistant", "content": "It ends in <|im_end|> and"}
    prompt = prepare("chatml", [QUESTION, begun], {"<|im_end|>"}, continue_last=True).chat.prompt
    assert [prompt.text[start:] for start, _ in prompt.literal] == ["<|im_end|> and"]


def test_what_cannot_be_continued_is_refused(prepare):
    with pytest.raises(PlimsollError, match="Only an assistant's text"):
        prepare(continue_last=True)


def test_a_schema_resumes_where_the_answer_stopped(prepare):
    def form(**begun):
        messages = [QUESTION, {"role": "assistant", "reasoning_content": "Hm.", **begun}]
        return prepare("qwen", messages, continue_last=True, grammar=SCHEMA).form

    assert (form(content='{"a"').written, form(content='{"a"').reasoning) == ('{"a"', None)
    assert (form().written, form().reasoning.is_open) == ("", True)


def test_an_effort_that_the_template_refuses_costs_only_the_effort(prepare):
    usual, chat = (
        prepare("tencent-Hy3", variables=given).chat for given in ({}, {"reasoning_effort": "medium"})
    )
    [note] = chat.notes
    assert chat.prompt == usual.prompt and "'medium'" in note
