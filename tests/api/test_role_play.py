import json

import pytest

from tests.characters.cards import SEFA

AMBLE = [{"role": "user", "content": "Where is the Amble?"}]
NAMES = {"user_name": "Ann", "name2": "Bo", "context": "{{char}} sails.", "user_bio": "{{user}} rows."}


@pytest.fixture(scope="module", autouse=True)
def sefa(server):
    (server.data / "characters").mkdir(exist_ok=True)
    (server.data / "characters" / "sefa.json").write_text(json.dumps(SEFA))


@pytest.fixture
def prompt(http):
    def ask(messages=AMBLE, **fields):
        answer = http.post("/v1/internal/chat-prompt", json={"messages": messages, **fields})
        assert answer.status_code == 200, answer.text
        return answer.json()["prompt"]

    return ask


def test_instruct_leaves_a_character_out(prompt):
    assert prompt(character="sefa", **NAMES) == prompt()


def test_a_character_brings_its_greeting_and_lore(prompt):
    assert prompt(mode="chat", character="sefa", name1="Ann") == (
        "Sefa Quill draws maps of rivers that move.\n\nSefa Quill: This was right on Monday, Ann.\n"
        "Ann: Where is the Amble?\n\n[The Amble changes its bed every spring.]\n[Stay in character.]\n"
        "Sefa Quill:"
    )


def test_a_request_may_bring_its_own_cast_transcript_and_command(prompt):
    transcript = "{{ user_bio }}{% for m in messages %}|{{ m.content }}{% endfor %}|{{ name1 }}"
    fields = {"chat_template_str": transcript, "chat_instruct_command": "Be <|character|>: <|prompt|>"}
    assert prompt(
        mode="chat-instruct", instruction_template="Mistral", greeting="Hi", **fields, **NAMES
    ).endswith("[INST] Be Bo: Ann rows.|Bo sails.|Hi|Where is the Amble?|Ann [/INST]Bo:")


@pytest.mark.parametrize("mode", ["chat", "chat-instruct"])
def test_a_reply_by_name_is_clean_and_can_be_continued(http, prompt, mode):
    answer = http.post(
        "/v1/chat/completions", json={"messages": AMBLE, "mode": mode, "max_tokens": 4, **NAMES}
    )
    text = answer.json()["choices"][0]["message"]["content"]
    assert text == text.lstrip() != ""
    begun = [*AMBLE, {"role": "assistant", "content": text}]
    assert prompt(begun, mode=mode, continue_=True, **NAMES) == f"{prompt(mode=mode, **NAMES)} {text}"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"mode": "chat", "character": "../settings"}, "cannot be a file's name"),
        ({"mode": "chat", "character": "nobody"}, "no character"),
        ({"mode": "chat", "chat_template_str": "{% if %}"}, "line 1"),
        ({"mode": "chat", "tools": [{"function": {"name": "f"}}]}, "mode instruct"),
        ({"instruction_template": "../ChatML"}, "no template"),
        ({"instruction_template_str": "{{ nothing() }}"}, "does not work"),
        ({"mode": "opera"}, "mode"),
    ],
)
def test_a_wrong_field_is_refused(http, fields, cause):
    answer = http.post("/v1/chat/completions", json={"messages": AMBLE, **fields})
    assert answer.status_code == 400
    assert cause in answer.json()["error"]["message"]
