"""Conversations with calls, on every sample template."""

import copy
import os

import pytest

from tests.prompts.exchanges import FAMILIES, QUESTION, TOOLS, calling, calls_of, read, result, tool

VARIABLES = {"functions": "[]", "datetime": "now"}
SYSTEM = {"role": "system", "content": "Follow the house rules."}


def said(role, content):
    return {"role": role, "content": content}


def in_order(text, *words):
    places = [text.find(word) for word in words]
    return -1 not in places and places == sorted(places)


def test_every_template_shows_the_tools_the_calls_and_their_results(prepare, sample_templates):
    messages = [
        SYSTEM,
        said("system", "Be brief."),
        QUESTION,
        calling(("weather", {"city": "Oslo"}), ("weather", {"city": "Quito"})),
        result(1, "Mild"),
        result(0, "Frosty"),
        said("user", "And tomorrow?"),
        said("system", "It is late."),
        calling(("weather", {"city": "Lima"}), content="I will look.", first_id=2),
        result(2, "Foggy"),
        result(9, "Of no call"),
    ]
    before = copy.deepcopy(messages)
    for name in sample_templates:
        chat = prepare(name, messages, tools=TOOLS, variables=VARIABLES).chat
        text = chat.prompt.text
        assert chat.notes == (), name
        assert in_order(text, "house rules", "Be brief", "Oslo", "Frosty", "Mild", "And tomorrow"), name
        assert in_order(text, "And tomorrow", "It is late", "Lima", "Foggy", "Of no call"), name
        assert in_order(text, "The weather function", "Oslo", "Quito", "Mild"), name
        assert '\\"city\\"' not in text, name
    assert messages == before


@pytest.mark.parametrize(
    "family", ["qwen", "qwen-coder", "llama", "nemo", "mistral-small", "gemma", "gpt-oss"]
)
def test_an_agents_turns_keep_the_familys_own_format(prepare, family):
    messages = [
        QUESTION,
        {**calling(("clock", {}), ("clock", {}), content="I will look."), "reasoning_content": "Hm."},
        result(0, "Noon"),
        result(1, None),
        said("user", "A reminder."),
        said("assistant", None),
        said("user", "Are you there?"),
    ]
    assert "You can call these functions" not in prepare(family, messages, tools=TOOLS).chat.prompt.text


def test_twenty_turns_with_calls_are_mostly_cached(prepare):
    # DeepSeek's template would move a late system message to the start.
    for name in ("chatml", "deepseek-ai-DeepSeek-V3.1", *FAMILIES):
        messages, cached, total, previous = [SYSTEM], 0, 0, ""
        for turn in range(20):
            messages.append(said("user", f"What is the weather in town {turn}?"))
            if turn % 5 == 4:
                messages.append(said("system", f"This is turn {turn}."))
            call = {
                **calling(("weather", {"city": f"Town {turn}"}), first_id=turn),
                "reasoning_content": "Hm.",
            }
            for added in (
                [call, result(turn, f"{turn} degrees")],
                [said("assistant", f"It is {turn} degrees.")],
            ):
                text = prepare(name, messages, tools=TOOLS, variables=VARIABLES).chat.prompt.text
                cached += len(os.path.commonprefix([previous, text]))  # noqa: RUF071
                total, previous = total + len(text), text
                messages += added
        assert cached / total > 0.9, name


def test_a_template_without_tools_gets_them_described(prepare):
    messages = [SYSTEM, QUESTION, calling(("weather", {"city": "Oslo"})), result(0, "Frosty")]
    exchange = prepare("chatml", messages, tools=TOOLS)
    system, _, assistant, results, _ = exchange.chat.prompt.text.split("<|im_end|>\n")
    assert in_order(system, "house rules", '"name": "weather"', '"name": "clock"', "<tool_call>")
    assert results.startswith("<|im_start|>user\nYour call of weather returned this result:\nFrosty\n")
    written = assistant.removeprefix("<|im_start|>assistant\n")
    assert calls_of(read(exchange, written)) == [("weather", {"city": "Oslo"})]


def test_a_schema_that_breaks_the_template_gets_described(prepare):
    chat = prepare("hermes", tools=[tool("odd", value=True)]).chat
    assert chat.notes == ()
    assert '"value": true' in chat.prompt.text


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [("", "{}"), ('{"city": "Os', "Os"), ("[17]", "[17]"), ('{"a":' * 600 + "17" + "}" * 600, "17")],
    ids=["empty", "cut off", "a list", "too deep"],
)
def test_arguments_that_are_no_object_can_be_replayed(prepare, arguments, shown):
    call = calling(("weather", {}))
    call["tool_calls"][0]["function"]["arguments"] = arguments
    chat = prepare("qwen", [QUESTION, call, result(0, "Error")], tools=TOOLS).chat
    assert in_order(chat.prompt.text.partition(QUESTION["content"])[2], '"weather"', shown, "Error")


@pytest.mark.parametrize("family", ["chatml", "qwen", "qwen-coder", "llama", "nemo", "gemma", "gpt-oss"])
def test_control_markers_from_outside_stay_text(prepare, family):
    marker = "<|planted|>"
    tools = [tool("weather", city={"type": "string", "description": marker})]
    messages = [
        said("system", marker),
        said("user", marker),
        calling(("weather", {"city": marker})),
        result(0, marker),
        said("user", marker),
    ]
    prompt = prepare(family, messages, {marker}, tools=tools).chat.prompt
    assert [prompt.text[start:end] for start, end in prompt.literal] == [marker] * 6
    assert prompt.text.count(marker) == 6
