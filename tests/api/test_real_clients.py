"""Requests with the habits of programs that are not installed here."""

import pytest

from plimsoll.api.loading import _is_load_option
from tests.api.wire import QUESTION

# SillyTavern's text completion sends each of its boxes. These are its defaults, apart from the sampler order.
SILLYTAVERN = {
    **dict.fromkeys(("max_new_tokens", "max_tokens", "n_predict", "num_predict"), 1),
    **dict.fromkeys(("typical_p", "tfs", "num_beams", "length_penalty", "smoothing_curve"), 1),
    **dict.fromkeys(("encoder_repetition_penalty", "guidance_scale"), 1),
    **dict.fromkeys(("min_p", "top_a", "min_length", "min_tokens", "epsilon_cutoff", "eta_cutoff"), 0),
    **dict.fromkeys(("smoothing_factor", "dry_multiplier", "max_tokens_second", "mirostat_mode"), 0),
    **dict.fromkeys(("xtc_probability", "top_n_sigma", "repetition_penalty_range", "penalty_alpha"), 0),
    **dict.fromkeys(("add_bos_token", "skip_special_tokens", "temperature_last", "do_sample"), True),
    **dict.fromkeys(("custom_token_bans", "negative_prompt"), ""),
    **{name: [] for name in ("stop", "stopping_strings", "banned_strings")},
    "repetition_penalty": 1.2,
    "repeat_penalty": 1.2,
    "dry_sequence_breakers": r'["\n", ":", "\"", "*"]',
    "sampler_priority": ["repetition_penalty", "dry", "temperature", "adaptive_p", "no_repeat_ngram"],
    "truncation_length": 8192,
    "adaptive_target": -0.01,
    "adaptive_decay": 0.9,
    "api_type": "ooba",
}
PICTURE = "data:image/png;base64,AAAA"
SCHEMA = {"type": "object", "properties": {"tags": {"type": "array", "uniqueItems": True}}}


def test_sillytavern_s_default_request_is_taken(http):
    reply = http.post("/v1/completions", json=SILLYTAVERN | {"prompt": "Once upon a"})
    assert reply.status_code == 200 and "notices" not in reply.json(), reply.text


@pytest.mark.parametrize(
    ("route", "history"),
    [
        (
            "chat/completions",
            [
                {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "look"}}]},
                {"role": "tool", "content": [{"type": "image_url", "image_url": {"url": PICTURE}}]},
            ],
        ),
        (
            "messages",
            [
                {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look"}]},
                {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "image"}]}]},
            ],
        ),
        (
            "responses",
            [
                {"type": "function_call", "call_id": "a", "name": "look"},
                {"type": "function_call_output", "output": [{"type": "input_image", "image_url": PICTURE}]},
            ],
        ),
    ],
)
def test_an_agent_goes_on_after_a_function_has_returned_a_picture(http, route, history):
    body = {"input" if route == "responses" else "messages": QUESTION + history, "max_tokens": 1}
    [notice] = http.post(f"/v1/{route}", json=body).json()["notices"]
    assert "image" in notice and "left out" in notice


@pytest.mark.parametrize(
    ("route", "tool", "forced"),
    [
        ("chat/completions", {"function": {"name": "tag", "parameters": SCHEMA, "strict": True}}, "required"),
        ("responses", {"name": "tag", "parameters": SCHEMA, "strict": True}, "required"),
        ("messages", {"name": "tag", "input_schema": SCHEMA, "strict": True}, {"type": "any"}),
    ],
)
def test_a_strict_tool_is_never_quietly_taken_for_a_lax_one(http, route, tool, forced):
    body = {"input" if route == "responses" else "messages": QUESTION, "tools": [tool], "max_tokens": 1}
    refusal = http.post(f"/v1/{route}", json=body | {"tool_choice": forced})
    assert refusal.status_code == 400 and "uniqueItems" in refusal.text
    assert "Strict tools" in http.post(f"/v1/{route}", json=body).json()["notices"][0]


def test_a_script_may_clear_its_adapters_and_hears_of_an_unknown_one(http):
    assert http.post("/v1/internal/lora/unload").json() == "OK"
    assert http.post("/v1/internal/lora/load", json={"lora_names": []}).json() == "OK"
    assert "There is no adapter" in http.post("/v1/internal/lora/load", json={"lora_names": ["a"]}).text


def test_a_load_request_without_a_key_cannot_lift_the_memory_plan():
    assert list(filter(_is_load_option, ["n_ctx", "force", "memory_budget", "trust_remote_code"])) == [
        "n_ctx"
    ]
