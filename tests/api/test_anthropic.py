import anthropic
import jsonschema
import pytest

from tests.api.conftest import N_CTX
from tests.api.wire import QUESTION, WEATHER_SCHEMA

TOOLS = [{"name": "get_weather", "description": "The weather in a city.", "input_schema": WEATHER_SCHEMA}]
ASK = {"model": "claude", "messages": QUESTION, "max_tokens": 30}


def prompt_tokens(message):
    return message.usage.input_tokens + message.usage.cache_read_input_tokens


def test_a_message_is_the_same_streamed_and_not_and_counted_alike(claude):
    whole = claude.messages.create(**ASK, system="Be brief.")
    with claude.messages.stream(**ASK, system=[{"type": "text", "text": "Be brief."}]) as stream:
        text, final = "".join(stream.text_stream), stream.get_final_message()
    assert "Paris" in text and text == whole.content[0].text
    assert final.stop_reason == whole.stop_reason == "end_turn"
    counted = claude.messages.count_tokens(model="claude", messages=QUESTION, system="Be brief.").input_tokens
    assert prompt_tokens(whole) == prompt_tokens(final) == counted and final.usage.input_tokens == 1


def test_stop_sequences_limits_and_a_prefilled_reply(claude):
    stopped = claude.messages.create(**ASK, stop_sequences=["zebra", "France"])
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", "France")
    begun = [*QUESTION, {"role": "assistant", "content": "The capital of France is"}]
    rest = claude.messages.create(**ASK | {"messages": begun, "max_tokens": 1})
    assert (rest.content[0].text, rest.stop_reason) == (" Paris", "max_tokens")


def test_errors_have_anthropic_s_shape(claude):
    with pytest.raises(anthropic.BadRequestError) as refusal:
        claude.messages.create(
            **ASK | {"messages": [{"role": "user", "content": "word " * N_CTX}]}, stream=True
        )
    error = refusal.value.body["error"]
    assert refusal.value.body["type"] == "error" and error["type"] == "invalid_request_error"
    assert error["message"].startswith("prompt is too long: ") and str(N_CTX) in error["message"]


def test_twenty_turns_with_calls_stay_cached_under_a_changing_billing_line(claude):
    messages, usages = [], []
    for turn in range(20):
        system = [
            {"type": "text", "text": f"x-anthropic-billing-header: cc_version=2.1; cch={turn * 7919:05x};"},
            {"type": "text", "text": "You are an agent that reports the weather."},
        ]
        calls = turn % 2 == 0
        if calls:
            messages.append({"role": "user", "content": f"What is the weather in Rome on day {turn}?"})
        choice = {"type": "any", "disable_parallel_tool_use": True} if calls else {"type": "auto"}
        fields = {"system": system, "tools": TOOLS, "tool_choice": choice, "max_tokens": 100 if calls else 4}
        with claude.messages.stream(model="claude", messages=messages, **fields) as stream:
            reply = stream.get_final_message()
        usages.append(reply)
        messages.append({"role": "assistant", "content": [block.model_dump() for block in reply.content]})
        if calls:
            [call] = reply.content
            assert reply.stop_reason == "tool_use"
            jsonschema.validate(call.input, WEATHER_SCHEMA)
            result = {"type": "tool_result", "tool_use_id": call.id, "content": f"{turn} degrees"}
            messages.append({"role": "user", "content": [result]})
    cached = sum(reply.usage.cache_read_input_tokens for reply in usages)
    assert cached / sum(map(prompt_tokens, usages)) > 0.9
