"""textgen's hooks around a reply, on SmolLM2."""

import ast
import base64

import httpx
import pytest

from plimsoll.access.rules import Access
from plimsoll.api.site import build_api
from plimsoll.chats.display import shown_text
from plimsoll.notebook.writing import Writing
from plimsoll.plugins.passage import REPLY_HOOKS
from tests.support.server import serving
from tests.support.waiting import wait_for
from tests.textgen_extensions.scripts import ECHO, QUESTION, ask, chat_with, finished, module_of

DIARY = """
    calls = []

    def history_modifier(history):
        calls.append("history")
        return history

    def state_modifier(state):
        calls.append("state")
        state["mine"] = len(calls)
        return state

    def chat_input_modifier(text, visible_text, state):
        calls.append("chat_input")
        return text, visible_text

    def input_modifier(string, state, is_chat=False):
        calls.append(f"input {is_chat}")
        return string

    def custom_generate_chat_prompt(user_input, state, **kwargs):
        calls.append(f"prompt {kwargs['_continue']}")

    def bot_prefix_modifier(string):
        calls.append(f"prefix {string}")
        return string

    def output_modifier(string, state, is_chat=False):
        calls.append(f"output {is_chat} {'mine' in state}")
        return string
"""
TO_ITALY = """
    def input_modifier(string):
        return string.replace("France", "Italy")

    def output_modifier(string):
        return string.upper()
"""


def prompt_of(reply):
    return ast.literal_eval(reply.content)


def continued_in_notebook(app, text):
    document = app.notebook.create()
    saved = app.notebook.save(document.id, document.view().revision, Writing(text), "test")
    app.notebook.write_on(document.id, saved.revision, len(text))
    wait_for(lambda: not document.view().running, "the continuation")
    return document.view().text


def test_the_order_of_hooks_on_each_occasion(running, extend):
    extension = extend("diary", DIARY)
    calls = module_of("diary").calls

    def taken():
        made, calls[:] = ", ".join(calls), []
        return made

    chat_id = chat_with(running, mode="chat", character="Mira")
    assert taken() == "output True False"
    ask(running, chat_id=chat_id)
    assert taken() == "history, state, chat_input, input True, prompt False, prefix Mira:, output True True"
    running.chats.regenerate(chat_id)
    finished(running, chat_id)
    assert taken() == "history, state, prompt False, prefix Mira:, output True True"
    running.chats.continue_reply(chat_id)
    finished(running, chat_id)
    assert taken().startswith("history, state, prompt True")
    continued_in_notebook(running, "One, two,")
    assert taken() == "state, input False, output False True"
    assert extension.notices == ()


def test_only_the_hooks_that_a_script_has_are_registered(extend):
    extension = extend("small", "def input_modifier(string):\n    return string")
    assert [hook for hook in (*REPLY_HOOKS, "views", "css", "js") if extension.has(hook)] == ["change_input"]


def test_input_changes_what_is_read_and_output_what_is_shown(running, extend):
    extend("italy", TO_ITALY)
    chat_id, reply = ask(running)
    question = running.chats.messages(chat_id)[0]
    assert (question.content, shown_text(question)) == ("What is the capital of Italy?", QUESTION)
    assert "Rome" in reply.content
    assert shown_text(reply) == reply.content.upper()
    assert "ROME" in continued_in_notebook(running, "The capital of France is").removeprefix(
        "The capital of France"
    )


def test_the_api_gives_a_chat_its_internal_reply_and_a_completion_the_changed_one(running, extend):
    extend("italy", TO_ITALY)
    site = build_api(running, lambda: True, Access())
    with serving(site) as url, httpx.Client(base_url=f"{url}/v1", trust_env=False, timeout=600) as http:
        chat = http.post("/chat/completions", json={"messages": [{"role": "user", "content": QUESTION}]})
        text = http.post("/completions", json={"prompt": "The capital of France is"})
    assert "Rome" in chat.json()["choices"][0]["message"]["content"]
    assert "ROME" in text.json()["choices"][0]["text"]


def test_chat_input_and_the_older_hijack(running, extend):
    extend("old", "input_hijack = {'state': True, 'value': ['Hijacked <1>', 'A picture']}")
    extend(
        "new", "def chat_input_modifier(text, visible, state):\n    return text + '!', f'<b>{visible}</b>'"
    )
    extend("echo", ECHO)
    chat_id, _ = ask(running)
    ask(running, "a < b", chat_id)
    questions = running.chats.messages(chat_id)[::2]
    assert [(each.content, shown_text(each)) for each in questions] == [
        ("Hijacked <1>!", "**A picture**"),
        ("a < b!", "**a < b**"),
    ]


@pytest.mark.parametrize(
    "change",
    [
        "state['max_new_tokens'] = 4",
        "state['custom_stopping_strings'] += ', \" is\"'",
        "state['stopping_strings'].append(' is')",
        "state['grammar_string'] = 'root ::= \"The capital of France\"'",
        "state = dict(state, max_new_tokens=numpy.int64(4), seed=3, sampler_priority='top_k\\ntemperature')",
    ],
)
def test_state_changes_the_sampling(running, extend, change):
    extend("short", f"import numpy\ndef state_modifier(state):\n    {change}\n    return state")
    assert ask(running)[1].content == "The capital of France"


def test_state_has_textgens_shapes(running, extend):
    extend("look", "def state_modifier(state):\n    global seen\n    seen = dict(state)\n    return state")
    extend("fixed", "def custom_generate_reply(question, *rest):\n    yield 'x > y'")
    chat_id = chat_with(running, mode="chat", character="Mira")
    ask(running, "First", chat_id)
    ask(running, "Second", chat_id)
    state = module_of("look").seen
    assert state["history"] == {
        "internal": [["<|BEGIN-VISIBLE-CHAT|>", "Ahoy & hi"], ["First", "x > y"]],
        "visible": [["", "Ahoy &amp; hi"], ["First", "x &gt; y"]],
        "metadata": {},
    }
    expected = {"name2": "Mira", "character_menu": "Mira", "context": "Mira sails.", "mode": "chat"}
    expected |= {"unique_id": chat_id, "textbox": "Second", "seed": -1, "truncation_length": 512}
    expected |= {"max_new_tokens": 8, "auto_max_new_tokens": False, "custom_stopping_strings": ""}
    assert {key: state[key] for key in expected} == expected


def test_changes_to_the_context_add_up_from_hook_to_hook(running, extend):
    extend(
        "one",
        "def state_modifier(state):\n    state['custom_system_message'] = 'Hi {{char}}.'\n    return state",
    )
    extend("two", "def input_modifier(text, state):\n    state['context'] += ' She rows.'\n    return text")
    extend("echo", ECHO)
    prompt = prompt_of(ask(running, "Yo", chat_with(running, mode="chat", character="Mira"))[1])
    assert prompt == "Hi Mira.\n\nMira sails. She rows.\n\nMira: Ahoy & hi\nUser: Yo\nMira:"


def test_a_changed_history_reaches_the_prompt_and_not_the_store(running, extend):
    source = (
        "def history_modifier(history):\n    history['internal'][:] = [['Was', 'Is']]\n    return history"
    )
    extension = extend("forget", source)
    extend("echo", ECHO)
    chat_id, reply = ask(running, "Yo", chat_with(running, mode="chat", character="Mira"))
    assert prompt_of(reply).endswith("sails.\n\nUser: Was\nMira: Is\nUser: Yo\nMira:")
    assert running.chats.messages(chat_id)[0].content == "Ahoy & hi"
    assert "stored chat stays" in extension.notices[0]


def test_a_custom_prompt_builds_on_the_default_and_prefixes_add_up(running, extend):
    extend("glad", "def bot_prefix_modifier(string):\n    return f'{string} *glad*'")
    memory = """
        from modules import chat

        def custom_generate_chat_prompt(user_input, state, **kwargs):
            state["context"] = "Remember the tide."
            kwargs["history"]["internal"].clear()
            prompt, rows = chat.generate_chat_prompt(user_input + "!", state, also_return_rows=True, **kwargs)
            assert rows == ["Remember the tide.", "Yo!"]
            return prompt
    """
    extend("memory", memory)
    late = extend("late", "def custom_generate_chat_prompt(user_input, state):\n    return 'Mine'")
    extend("loud", "def bot_prefix_modifier(string, state):\n    return f'{string} *loud*'")
    extend("echo", ECHO)
    prompt = prompt_of(ask(running, "Yo", chat_with(running, mode="chat", character="Mira"))[1])
    assert prompt == "Remember the tide.\n\nUser: Yo!\nMira: *glad* *loud*"
    assert "an earlier extension has one" in late.notices[0]


def test_a_continued_reply_is_in_the_history_and_once_in_the_prompt(running, extend):
    source = """
        from modules.chat import generate_chat_prompt

        def custom_generate_chat_prompt(user_input, state, **kwargs):
            global rows, prompt
            rows = kwargs["history"]["internal"]
            prompt = generate_chat_prompt(user_input, {**state, "context": "Set."}, **kwargs)
            return prompt

        def custom_generate_reply(question, *rest):
            yield "Aye"
    """
    extend("again", source)
    chat_id, _ = ask(running, "Yo", chat_with(running, mode="chat"))
    running.chats.continue_reply(chat_id)
    finished(running, chat_id)
    assert module_of("again").rows == [["Yo", "Aye"]]
    assert module_of("again").prompt == "Set.\n\nUser: Yo\nAssistant: Aye"


@pytest.mark.parametrize(
    "signature",
    [
        "question, original_question, state, stopping_strings, is_chat",
        "question, original_question, seed, state, stopping_strings=None, is_chat=False",
        "question, original_question, seed, state, eos_token=None, stopping_strings=None, is_chat=False",
        "question, original_question, seed, state, eos_token, stopping_strings",
    ],
)
def test_a_custom_reply_in_each_signature_is_cumulative_and_ends_at_a_stop(running, extend, signature):
    source = f"""
        def custom_generate_reply({signature}):
            assert (state["mode"], locals().get("is_chat", True)) == ("chat", True)
            whole = f"One {{len(stopping_strings)}}\\nUser: no"
            for end in range(len(whole) + 1):
                yield whole[:end]
    """
    extend("writer", source)
    assert ask(running, chat_id=chat_with(running, mode="chat"))[1].content == "One 2"


def test_a_custom_reply_may_take_back_its_words_and_hand_on_to_the_model(running, extend):
    source = """
        from modules.text_generation import generate_reply_custom

        def custom_generate_reply(question, original_question, seed, state, stopping_strings, is_chat):
            yield "Searching"
            yield from generate_reply_custom(question, original_question, seed, state, [" is"], is_chat)
    """
    extend("search", source)
    assert ask(running)[1].content == "The capital of France"


def test_what_can_have_no_effect_is_named(running, extend):
    source = """
        def tokenizer_modifier(state, prompt, input_ids, input_embeds): ...
        def logits_processor_modifier(processor_list, input_ids): ...
        def custom_tokenized_length(prompt): ...
        def bot_prefix_modifier(string): ...

        def state_modifier(state):
            return {**state, "name1": "Bo"}

        def input_modifier(string, state):
            state["top_k"] = 3
            return string
    """
    extension = extend("idle", source)
    assert "Paris" in ask(running)[1].content
    words = ["tokenizer_modifier", "logits_processor_modifier", "custom_tokenized_length"]
    words += ["state['name1']", "state['top_k'] too late", "bot_prefix_modifier is called only"]
    assert [word in notice for word, notice in zip(words, extension.notices, strict=True)] == [True] * 6


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("def output_modifier(string): ...", "Its output_modifier gave NoneType where str was wanted."),
        ("def chat_input_modifier(a, b, state):\n    return a", "must give two texts"),
        ("def history_modifier(history):\n    return {'internal': [1]}", "[user, reply] pairs"),
        ("def state_modifier(state):\n    state['custom_stopping_strings'] = 'a b'", "must be quoted"),
        ("def state_modifier(state):\n    state['top_p'] = 7", "top_p cannot be 7"),
        ("def input_modifier(string):\n    return 1 / 0", "(script.py, line 2)"),
        (
            "import asyncio\ndef input_modifier(string, state):\n"
            "    state['custom_stopping_strings'] = 'a b'\n    raise asyncio.CancelledError",
            "CancelledError",
        ),
    ],
)
def test_a_hook_that_fails_is_named_and_the_message_goes_on(running, extend, source, fault):
    extension = extend("faulty", source, broken=True)
    extend("echo", ECHO)
    assert QUESTION in ask(running)[1].content
    assert fault in extension.problem


def test_files_that_it_wrote_become_media_and_other_sources_are_named(running, extend, tmp_path):
    source = """
        import html
        from pathlib import Path

        def output_modifier(string):
            sound = Path(f"extensions/voice/outputs/{len(string)} a.wav")
            sound.parent.mkdir(exist_ok=True)
            sound.write_bytes(b"RIFF")
            return (
                f'<audio src="file/{sound.as_posix()}" controls autoplay></audio>{html.unescape(string)}'
                '<img src="data:image/png;base64,AAAA"><img src="file/extensions/voice/script.py">'
                '<img src="file/extensions/voice/gone.png"><img src="https://example.invalid/a.png">'
            )
    """
    (secret := tmp_path / "secret.png").write_bytes(b"secret")
    said = f'See <img src="file/{secret}"> and <div>'
    extension = extend("voice", source)
    extend("fixed", f"def custom_generate_reply(question, *rest):\n    yield {said!r}")
    _, reply = ask(running)
    sound, picture = reply.extras["display"]["media"]
    assert sound.startswith("data:audio/") and base64.b64decode(sound.partition(",")[2]) == b"RIFF"
    assert picture == "data:image/png;base64,AAAA"
    assert (shown_text(reply) or reply.content) == said
    reasons = ["not a picture or a sound", "No such file", "fetches nothing"]
    assert [word in notice for word, notice in zip(reasons, extension.notices, strict=True)] == [True] * 3
