import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.core.prompt import TokenizerInfo

CONTROL = frozenset(
    {"<|end|>", "<|end|>>", "<s>", "[INST]", "<｜User｜>", *(f"<unused{n}>" for n in range(6000))}
)
VISIBLE = frozenset({"<think>", "</think>", "\n"})
TOKENIZER = TokenizerInfo(control_markers=CONTROL, visible_markers=VISIBLE)
MARKER = re.compile(r"(?=(<\|end\|>|<s>|\[INST\]|<｜User｜>|</?think>|<unused(?:5999|7)>))")
PIECES = [
    *("<|end|>", "<s>", "[INST]", "<｜User｜>", "<unused5999>", "<unused7>", "<think>", "</think>"),
    *(
        "<",
        ">",
        "<|",
        "end|>",
        "s>",
        "[",
        "INST]",
        " ",
        "\n",
        '"',
        "\\",
        "0",
        "7",
        "한",
        "🙂",
        "\0",
        "\ud800",
    ),
]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def render(renderer, template, messages, **arguments):
    return renderer.render(replace(TOKENIZER, chat_template=template), messages, **arguments).prompt


def literal_texts(prompt):
    return [prompt.text[start:end] for start, end in prompt.literal]


def live_markers(prompt):
    """The markers that would become tokens."""
    return [
        match[1]
        for match in MARKER.finditer(prompt.text)
        if not any(start < match.end(1) and match.start(1) < end for start, end in prompt.literal)
    ]


@pytest.mark.parametrize(
    "expression",
    [
        "m.content",
        "m.content | trim",
        "m.content | tojson",
        "m.content.split('\\n') | last",
        "m.content ~ m.content",
        "m.content ~ messages[-1].content",
    ],
)
@settings(max_examples=40)
@given(contents=st.lists(texts, min_size=1, max_size=3))
def test_only_the_templates_markers_are_live_and_the_text_is_unchanged(renderer, expression, contents):
    template = "{% for m in messages %}<s>{{ " + expression + " }}<|end|>{% endfor %}"
    messages = [{"role": "user", "content": content} for content in contents]
    prompt = render(renderer, template, messages)
    assert prompt.text == renderer.render(TokenizerInfo(template), messages).prompt.text
    assert live_markers(prompt) == ["<s>", "<|end|>"] * len(contents)


def test_an_assistants_visible_markers_stay_within_the_templates_reach(renderer):
    template = "{% for m in messages %}{{ m.content.split('</think>')[-1] }};{% endfor %}"
    messages = [{"role": role, "content": "hm</think>so<s>"} for role in ("user", "assistant")]
    prompt = render(renderer, template, messages)
    assert prompt.text == "hm</think>so<s>;so<s>;"
    assert literal_texts(prompt) == ["</think>", "<s>", "<s>"]


def test_tools_calls_and_documents_are_protected_too(renderer):
    call = {"role": "assistant", "tool_calls": [{"function": {"arguments": {"<s>": ["[INST]", 1]}}}]}
    prompt = render(
        renderer,
        "{{ messages | tojson }}{{ tools | tojson }}{{ documents }}",
        [call],
        tools=[{"description": "<think>"}],
        variables={"documents": [{"text": "<|end|>"}]},
    )
    assert literal_texts(prompt) == ["<s>", "[INST]", "<think>", "<|end|>"]


def test_the_plain_template_protects_markers(renderer):
    prompt = render(renderer, None, [{"role": "user", "content": "a<s>b"}])
    assert literal_texts(prompt) == ["<s>"]


def test_ordinary_text_has_no_spans(renderer):
    messages = [{"role": "user", "content": "if a < b[0]:\n    print('<b>')"}]
    assert render(renderer, "<s>{{ messages[0].content }}", messages).literal == ()
