"""What is read from one log or one set of settings, with no folder or app."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.chats.functions.record import rounds_in
from plimsoll.textgen.importing.chat_log import read_chat_log
from plimsoll.textgen.importing.model_settings import matches, translate_model_settings
from plimsoll.textgen.settings_file import translate_settings
from tests.textgen.installs import log


@pytest.mark.parametrize(
    ("reply", "reasoning", "content"),
    [
        ("Hm.\n</think>\n\nYes.", "Hm.", "Yes."),
        ("<think>Hm, but", "Hm, but", ""),
        (
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
            "Hm.",
            "Yes.",
        ),
        ("Write <think> and </think> around it.", "", "Write <think> and </think> around it."),
        ("End it with `</think>`.", "", "End it with `</think>`."),
        ("Put </think> last.", "", "Put </think> last."),
    ],
)
def test_reasoning(reply, reasoning, content):
    message = read_chat_log(json.dumps(log(("Q", reply))).encode()).turns[1].message
    assert (message.reasoning, message.content) == (reasoning, content)


def test_what_was_said_before_a_call_stays_and_a_call_may_lack_its_result():
    calls = [{"function": {"name": name}} for name in ("a", "b")]
    steps = [
        {"content": "<think>Hm.</think>Let me see.", "tool_calls": calls},
        {"role": "tool", "content": "1"},
    ]
    fields = log(("Q", "It is 1."), assistant_0={"tool_sequence": steps})
    reply = read_chat_log(json.dumps(fields).encode()).turns[1].message
    assert (reply.reasoning, reply.content) == ("Hm.", "Let me see.\n\nIt is 1.")
    assert [call.state for call in rounds_in(reply.extras)[0].calls] == ["done", "stopped"]


def test_the_row_wins_over_a_stale_index_and_a_translation_is_named():
    versions = {"versions": [{"content": "One"}, {"content": "Two"}], "current_version_index": 1}
    fields = log(("One", "Edited"), user_0=versions, assistant_0=versions) | {"visible": [["Eins", "Edited"]]}
    read = read_chat_log(json.dumps(fields).encode())
    assert [(len(turn.versions), turn.selected) for turn in read.turns] == [(2, 0), (3, 2)]
    assert ["translated" in remark for remark in read.remarks] == [True]


_KEYS = st.sampled_from(
    [
        "versions",
        "content",
        "attachments",
        "image_data",
        "name",
        "timestamp",
        "current_version_index",
        "tool_sequence",
        "tool_calls",
        "function",
        "loader",
        "mode",
        "custom_stopping_strings",
        "top_k",
        "n_ctx",
    ]
)
_ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100)
@given(st.dictionaries(_KEYS, _ANYTHING))
def test_values_of_any_kind_lose_no_message_and_crash_nothing(values):
    read = read_chat_log(json.dumps(log(("Q", "A"), user_0=values, assistant_0=values)).encode())
    assert [turn.message.content for turn in read.turns] == ["Q", "A"]
    assert translate_settings(values).left.keys() <= values.keys()
    assert translate_model_settings(values).left.keys() <= values.keys()


def test_settings_values():
    values = {
        "custom_stopping_strings": '"\\nUser:", "\nBot:",\n\'###\'',
        "max_new_tokens": 200,
        "auto_max_new_tokens": True,
        "temperature": "hot",
        "enable_thinking": False,
        "my-tts-voice-name": "a",
        "other-one-speed": 2,
    }
    found = translate_settings(values, ["my-tts"])
    assert (found.sampling, found.new_chat) == ({"stop": ["\nUser:", "\nBot:", "###"]}, {"thinking": False})
    assert found.extension_settings == {"my-tts": {"voice-name": "a"}, "other-one": {"speed": 2}}
    assert list(found.left) == ["temperature"]


def test_a_model_s_values():
    values = {
        "loader": "Transformers",
        "bf16": True,
        "compute_dtype": "float16",
        "cpu": True,
        "gpu_layers": 9,
    }
    found = translate_model_settings(values | {"trust_remote_code": True, "no_mmap": True, "mmproj": "None"})
    assert found.options == {"loader": "transformers", "dtype": "bfloat16", "n_gpu_layers": 0, "mmap": False}
    assert list(found.left) == ["trust_remote_code"]
    assert translate_model_settings({"cpu": "false", "no_mmap": "False", "alpha_value": 1.0}).options == {}
    assert translate_model_settings({"n_gpu_layers": 10**9}).options == {"n_gpu_layers": 1_000_000}
    assert matches("Model (v2)+.gguf$", "model (V2)+.gguf") and matches(".*harbour", "old-Harbour-7b")
    assert not matches("harbour", "old-harbour") and not matches("(", "m")
