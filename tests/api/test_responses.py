import json

import jsonschema
import openai
import pytest

from tests.api.wire import QUESTION, WEATHER, WEATHER_SCHEMA, events

TOOLS = [{"type": "function", **WEATHER}]


def test_a_response_is_the_same_streamed_and_not(client):
    fields = {
        "model": "",
        "input": QUESTION[0]["content"],
        "instructions": "Be brief.",
        "max_output_tokens": 30,
    }
    whole = client.responses.create(**fields)
    with client.responses.stream(**fields) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        final = stream.get_final_response()
    assert "Paris" in whole.output_text and "".join(deltas) == final.output_text == whole.output_text
    assert final.usage.input_tokens_details.cached_tokens == whole.usage.input_tokens - 1


@pytest.mark.parametrize("fields", [{"top_logprobs": 1}, {"tools": TOOLS, "tool_choice": "required"}])
def test_responses_and_events_have_openai_s_shapes(http, spec, fields):
    body = {"input": QUESTION, "max_output_tokens": 3} | fields
    whole = spec.check("Response", http.post("/v1/responses", json=body).json())
    assert (whole["status"], whole["incomplete_details"]) == ("incomplete", {"reason": "max_output_tokens"})
    streamed = events(http.post("/v1/responses", json=body | {"stream": True}))
    numbers = [spec.check("ResponseStreamEvent", event)["sequence_number"] for event in streamed]
    assert numbers == list(range(len(streamed))) and streamed[-1]["type"] == "response.incomplete"


def test_a_call_s_output_goes_back_in_and_tools_that_are_no_functions_are_named(client):
    named = {"type": "function", "name": "get_weather"}
    first = client.responses.create(
        model="", input=QUESTION, tools=[*TOOLS, {"type": "web_search"}], tool_choice=named
    )
    [call] = first.output
    jsonschema.validate(json.loads(call.arguments), WEATHER_SCHEMA)
    assert any("web_search" in notice for notice in first.notices)
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "31 degrees"}
    wanted = {"format": {"type": "json_schema", "name": "weather", "schema": WEATHER_SCHEMA}}
    second = client.responses.create(
        model="", input=[*QUESTION, call, result], tools=TOOLS, tool_choice="none", text=wanted
    )
    jsonschema.validate(json.loads(second.output_text), WEATHER_SCHEMA)


def test_stored_state_is_refused(client):
    with pytest.raises(openai.BadRequestError, match="stores no responses"):
        client.responses.create(model="", input="And then?", previous_response_id="resp_1")
