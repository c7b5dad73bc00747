from datetime import datetime

import psutil
import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.core.units import MIB
from plimsoll.prompts.limits import Limits
from plimsoll.prompts.renderer import Renderer

ROLES = {"s": "system", "u": "user", "a": "assistant"}
ECHO = TokenizerInfo("{% for message in messages %}[{{ message.role }}:{{ message.content }}]{% endfor %}")
ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


def conversation(roles):
    return [{"role": ROLES[letter], "content": f"word{index}"} for index, letter in enumerate(roles)]


def render(renderer, template):
    return renderer.render(TokenizerInfo(template), conversation("u"))


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{% generation %}a{% endgeneration %}b", "ab"),
        ("{% for n in range(9) %}{% if n == 2 %}{% break %}{% endif %}{{ n }}{% endfor %}", "01"),
        ("{{ {'z': '<é>', 'a': 1} | tojson }}", '{"z": "<é>", "a": 1}'),
        ("{{ {'z': 'é'} | tojson(ensure_ascii=True, separators=(',', ':')) }}", '{"z":"\\u00e9"}'),
        ("{% set n = namespace(a=1) %}{% set n.a = 2 %}{{ dict(b=n.a) }}", "{'b': 2}"),
        ("{{ dict.fromkeys('aba') | join }}", "ab"),
    ],
)
def test_what_templates_use(renderer, template, text):
    assert render(renderer, template).prompt.text == text


def test_a_template_can_tell_the_date(renderer):
    year = datetime.now().year
    assert int(render(renderer, "{{ strftime_now('%Y') }}").prompt.text) in (year, year + 1)


def test_sample_templates_take_any_chat_and_lose_none_of_it(renderer, sample_templates):
    for name, template in sample_templates.items():
        info = TokenizerInfo(template, {"bos_token": "<s>", "eos_token": "</s>"})
        for roles in ("u", "suau", "uu", "au", "sau", "uaau", "sauuau"):
            messages = conversation(roles)
            chat = renderer.render(info, messages, variables={"functions": "[]", "datetime": "now"})
            assert chat.notes == (), (name, roles)
            assert all(message["content"] in chat.prompt.text for message in messages), (name, roles)
            assert messages == conversation(roles)


def test_a_strict_template_gets_folded_and_merged_turns(renderer, sample_templates):
    gemma = TokenizerInfo(sample_templates["google-gemma-2-2b-it"])
    text = renderer.render(gemma, conversation("suuau")).prompt.text
    assert text.startswith(
        "<start_of_turn>user\nword0\n\nword1\n\nword2<end_of_turn>\n<start_of_turn>model\nword3"
    )


def test_only_what_is_refused_is_reshaped(renderer):
    no_repeats = (
        "{% for message in messages %}{% if loop.previtem and loop.previtem.role == message.role %}"
        "{{ raise_exception('Roles must alternate') }}{% endif %}{% endfor %}"
    )
    chat = renderer.render(TokenizerInfo(no_repeats + ECHO.chat_template), conversation("sauu"))
    assert chat.prompt.text == "[system:word0][assistant:word1][user:word2\n\nword3]"


def test_a_model_without_a_template_gets_a_plain_one(renderer):
    chat = renderer.render(TokenizerInfo(), conversation("suau"))
    assert chat.prompt.text == "word0\n\nUser: word1\nAssistant: word2\nUser: word3\nAssistant:"
    assert chat.prompt.add_special_tokens
    assert "\nUser:" in chat.stop
    assert "no chat template" in chat.notes[0]


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("\n{% if %}", "line 2"),
        ("{{ raise_exception('Not today.') }}", "(Not today)"),
        ("{# nothing #}", "wrote nothing"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        ("{% for n in range(99999) %}{{ 'x' * 99999 }}{% endfor %}", "wrote more than 32,000,000 characters"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ dict.update(messages[0], role='system') }}", "update"),
        ("{{ namespace(__html__=1) }}", "__html__"),
        ("{% include 'other.jinja' %}", "no loader"),
    ],
)
def test_a_failing_template_gets_a_plain_one_and_says_why(renderer, template, reason):
    chat = render(renderer, template)
    assert reason in chat.notes[0]
    assert chat.prompt.text.endswith("User: word0\nAssistant:")
    assert chat.stop


@pytest.mark.parametrize(
    ("limits", "template", "reason"),
    [
        (Limits(seconds=1), ENDLESS, "more than 1 seconds"),
        (Limits(memory_bytes=100 * MIB), "{% set x = messages[0].role * 50000000 %}" + ENDLESS, "100 MiB"),
    ],
)
def test_a_template_is_ended_at_a_limit_and_others_still_work(limits, template, reason):
    renderer = Renderer(limits)
    try:
        assert reason in render(renderer, template).notes[0]
        before = set(psutil.Process().children())
        assert reason in render(renderer, template).notes[0]
        assert set(psutil.Process().children()) <= before  # it was not run again
        assert renderer.render(ECHO, conversation("u")).prompt.text == "[user:word0]"
    finally:
        renderer.close()


def test_its_process_runs_only_from_the_first_template_until_close():
    before = set(psutil.Process().children())
    renderer = Renderer()
    assert not set(psutil.Process().children()) - before
    renderer.render(ECHO, conversation("u"))
    (child,) = set(psutil.Process().children()) - before
    renderer.close()
    assert not child.is_running()
    with pytest.raises(PlimsollError, match="shut down"):
        renderer.render(ECHO, conversation("u"))


def test_one_huge_conversation_does_not_take_the_template_from_the_others(renderer):
    tokenizer = TokenizerInfo("{{ messages[0].content * 33 }}", {})
    assert renderer.render(tokenizer, [{"role": "user", "content": "a" * 1_000_000}]).failure
    assert not renderer.render(tokenizer, [{"role": "user", "content": "a"}]).failure
