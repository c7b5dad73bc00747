import json
import math

import jsonschema
import openai
import pydantic
import pytest

from tests.api.conftest import N_CTX
from tests.api.wire import QUESTION, WEATHER, WEATHER_SCHEMA, events

TOOLS = [{"type": "function", "function": WEATHER}]


def ask(client, messages=QUESTION, **fields):
    return client.chat.completions.create(model="gpt-4", messages=messages, **{"max_tokens": 12} | fields)


def test_a_reply_is_the_same_streamed_and_not_and_the_second_reuses_the_prompt(client):
    whole = ask(client)
    assert "Paris" in whole.choices[0].message.content and whole.model == "smol.gguf"
    *chunks, last = ask(client, stream=True, stream_options={"include_usage": True})
    assert (
        "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.choices[0].message.content
    )
    assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason
    assert last.choices == [] and last.usage.total_tokens == whole.usage.total_tokens
    assert last.usage.prompt_tokens_details.cached_tokens == whole.usage.prompt_tokens - 1


@pytest.mark.parametrize(
    "fields", [{"n": 2, "logprobs": True, "top_logprobs": 2}, {"tools": TOOLS, "tool_choice": "required"}]
)
def test_replies_and_chunks_have_openai_s_shapes(http, spec, fields):
    body = {"messages": QUESTION, "max_tokens": 6} | fields
    spec.check("CreateChatCompletionResponse", http.post("/v1/chat/completions", json=body).json())
    streamed = http.post(
        "/v1/chat/completions", json=body | {"stream": True, "stream_options": {"include_usage": True}}
    )
    assert streamed.text.endswith("data: [DONE]\n\n")
    assert (
        len({spec.check("CreateChatCompletionStreamResponse", chunk)["id"] for chunk in events(streamed)})
        == 1
    )


def test_limits_stops_seeds_and_biases(client, http):
    cut = ask(client, max_completion_tokens=2)
    assert (cut.choices[0].finish_reason, cut.usage.completion_tokens) == ("length", 2)
    stopped = ask(client, stop=["France"]).choices[0]
    assert (stopped.message.content.strip(), stopped.finish_reason) == ("The capital of", "stop")

    def sampled():
        return [one.message.content for one in ask(client, n=3, seed=-7, temperature=3, max_tokens=5).choices]

    assert len(set(first := sampled())) == 3 and first == sampled()
    [token] = http.post("/v1/internal/encode", json={"text": "cat"}).json()["tokens"]
    assert ask(client, logit_bias={token: 100}, max_tokens=3).choices[0].message.content == "catcatcat"


def test_logprobs_spell_the_reply_and_rank_the_alternatives(client):
    choice = ask(client, logprobs=True, top_logprobs=3, max_tokens=5).choices[0]
    assert "".join(one.token for one in choice.logprobs.content) == choice.message.content
    for one in choice.logprobs.content:
        odds = [math.exp(other.logprob) for other in one.top_logprobs]
        assert (
            one.top_logprobs[0].token == one.token and odds == sorted(odds, reverse=True) and sum(odds) <= 1
        )


def test_the_client_s_own_parser_gets_its_class(client):
    class Capital(pydantic.BaseModel):
        city: str = pydantic.Field(max_length=20)
        is_large: bool

    parsed = client.chat.completions.parse(model="", messages=QUESTION, response_format=Capital)
    assert isinstance(parsed.choices[0].message.parsed, Capital)
    assert ask(client, response_format={"type": "json_object"}).choices[0].message.content.startswith("{")
    for fields in ({"regex": "(yes|no)!"}, {"grammar_string": 'root ::= ("yes" | "no") "!"'}):
        assert ask(client, extra_body=fields).choices[0].message.content in ("yes!", "no!")


def test_a_forced_call_streams_and_can_be_replayed_on_a_template_without_tools(client):
    named = {"type": "function", "function": {"name": "get_weather"}}
    with client.chat.completions.stream(
        model="", messages=QUESTION, tools=TOOLS, tool_choice=named
    ) as stream:
        choice = stream.get_final_completion().choices[0]
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "get_weather")
    jsonschema.validate(json.loads(call.function.arguments), WEATHER_SCHEMA)
    result = {"role": "tool", "tool_call_id": call.id, "content": [{"type": "text", "text": "31 degrees"}]}
    history = [*QUESTION, choice.message.model_dump(), result]
    prompt = client.post("/internal/chat-prompt", body={"messages": history, "tools": TOOLS}, cast_to=object)
    assert "31 degrees" in prompt["prompt"] and prompt["prompt"].count("get_weather") >= 2
    assert ask(client, history, tools=TOOLS, tool_choice="none", max_tokens=3).choices[0].message.content


def test_a_last_assistant_message_can_be_continued(client):
    begun = [*QUESTION, {"role": "assistant", "content": "The capital of France is"}]
    assert (
        ask(client, begun, max_tokens=1, extra_body={"continue_": True}).choices[0].message.content
        == " Paris"
    )


@pytest.mark.parametrize("stream", [False, True])
def test_an_overlong_prompt_is_refused_with_both_figures(client, http, stream):
    messages = [{"role": "user", "content": "word " * N_CTX}]
    tokens = http.post("/v1/messages/count_tokens", json={"messages": messages}).json()["input_tokens"]
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(client, messages, stream=stream)
    assert refusal.value.code == "context_length_exceeded"
    assert f"{N_CTX} tokens" in refusal.value.message and f"{tokens} tokens" in refusal.value.message


def test_textgen_s_fields(client):
    free = ask(client)
    assert (
        ask(client, extra_body={"truncation_length": free.usage.prompt_tokens + 2}).usage.completion_tokens
        == 2
    )
    assert ask(client, max_tokens=20, extra_body={"ban_eos_token": True}).usage.completion_tokens == 20
    empty_boxes = {
        "grammar_string": "",
        "json_schema": {},
        "custom_token_bans": "",
        "preset": None,
        "unknown": 1,
    }
    assert ask(client, extra_body=empty_boxes).choices[0].message == free.choices[0].message
    assert "negative_prompt" in ask(client, max_tokens=1, extra_body={"negative_prompt": "x"}).notices[0]


def test_a_preset_takes_the_place_of_the_request_s_samplers(client, server):
    (server.data / "presets").mkdir(exist_ok=True)
    (server.data / "presets" / "Only best.yaml").write_text("top_k: 1\n")
    reply = ask(client, temperature=50, extra_body={"top_k": 0, "preset": "Only best"})
    assert reply.choices[0].message == ask(client).choices[0].message
