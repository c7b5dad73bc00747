"""No small model reasons or calls of its own accord, so here its words are given. All else is real."""

import json
import threading
from contextlib import closing

import anthropic
import httpx
import openai
import pytest

from plimsoll.access.rules import LOOPBACK_ONLY
from plimsoll.api import call
from plimsoll.api.responses_request import ResponsesRequest
from plimsoll.api.site import build_api
from plimsoll.app import App
from plimsoll.core.events import Done, Progress, Text, Usage
from plimsoll.core.folders import Folders
from plimsoll.engine.job import Job
from plimsoll.options.load import LoadOptions
from tests.api.wire import QUESTION, WEATHER, WEATHER_SCHEMA, events
from tests.conftest import CACHE
from tests.support.server import serving

CITIES = [{"city": "Rome", "unit": "C"}, {"city": "서울", "unit": "F"}]
WORDS = "<think>\nTwo cities.\n</think>\n\nLooking them up." + "".join(
    f"\n<tool_call>\n{json.dumps({'name': 'get_weather', 'arguments': city})}\n</tool_call>"
    for city in CITIES
)
CHAT = {"model": "", "messages": QUESTION, "tools": [{"type": "function", "function": WEATHER}]}


class Speaker:
    def __init__(self):
        self.may_speak = threading.Event()
        self.may_speak.set()
        self.url = ""

    def submit(self, request):
        def speak():
            job.emit(Progress(0, len(request.prompt)))
            self.may_speak.wait()
            for at in range(0, len(WORDS), 3):
                job.emit(Text(WORDS[at : at + 3]))
            job.emit(Done("end", Usage(len(request.prompt), reply_tokens=60), seed=0))

        job = Job()
        threading.Thread(target=speak, daemon=True).start()
        return job


@pytest.fixture(scope="module")
def speaker(samples, tiny, tmp_path_factory):
    speaker = Speaker()
    with closing(App(Folders(tmp_path_factory.mktemp("data"), CACHE), LoadOptions(n_ctx=1024))) as app:
        backend = app.models.load(str(tiny.gguf("llama")))
        template = (samples / "chat-templates" / "Qwen-Qwen3-0.6B.jinja").read_text(encoding="utf-8")
        app.templates.choose(backend.wait_until_ready(), template)
        backend.submit = speaker.submit
        with serving(build_api(app, lambda: True, LOOPBACK_ONLY)) as speaker.url:
            yield speaker


@pytest.fixture
def http(speaker):
    with httpx.Client(base_url=speaker.url, timeout=600) as client:
        yield client


def test_chat_completions(speaker, http, spec):
    with openai.OpenAI(base_url=f"{speaker.url}/v1", api_key="none") as client:
        with client.chat.completions.stream(**CHAT) as stream:
            streamed = stream.get_final_completion()
        for [choice] in (streamed.choices, client.chat.completions.create(**CHAT).choices):
            message = choice.message
            assert (message.reasoning_content, message.content) == ("Two cities.", "Looking them up.")
            assert [json.loads(one.function.arguments) for one in message.tool_calls] == CITIES
            assert choice.finish_reason == "tool_calls" and len({one.id for one in message.tool_calls}) == 2
    for chunk in events(http.post("/v1/chat/completions", json=CHAT | {"stream": True})):
        spec.check("CreateChatCompletionStreamResponse", chunk)


def test_responses(speaker, http, spec):
    body = {"model": "", "input": QUESTION, "tools": [{"type": "function", **WEATHER}]}
    with (
        openai.OpenAI(base_url=f"{speaker.url}/v1", api_key="none") as client,
        client.responses.stream(**body) as stream,
    ):
        response = stream.get_final_response()
    thought, answer, *calls = response.output
    assert (thought.content[0].text, answer.content[0].text) == ("Two cities.", "Looking them up.")
    assert [json.loads(one.arguments) for one in calls] == CITIES
    assert response.usage.output_tokens_details.reasoning_tokens == 3
    streamed = [
        spec.check("ResponseStreamEvent", event)
        for event in events(http.post("/v1/responses", json=body | {"stream": True}))
    ]
    finished = [event["item"] for event in streamed if event["type"] == "response.output_item.done"]
    assert finished == streamed[-1]["response"]["output"]


def test_a_function_in_a_namespace_is_offered_called_and_replayed(speaker, http, spec, monkeypatch):
    monkeypatch.setitem(globals(), "WORDS", WORDS.replace("get_weather", "sky__get_weather"))
    tools = [
        {"type": "namespace", "name": "sky", "description": "", "tools": [{"type": "function", **WEATHER}]}
    ]
    body = {"input": QUESTION, "tools": tools}
    *_, last = events(http.post("/v1/responses", json=body | {"stream": True}))
    calls = spec.check("ResponseStreamEvent", last)["response"]["output"][2:]
    assert [(one["namespace"], one["name"]) for one in calls] == [("sky", "get_weather")] * 2
    replayed = ResponsesRequest(input=calls, tools=tools).conversation()
    assert replayed.messages[0]["tool_calls"][0]["function"]["name"] == "sky__get_weather"


def test_messages(speaker):
    tools = [{"name": "get_weather", "input_schema": WEATHER_SCHEMA}]
    body = {"model": "", "messages": QUESTION, "tools": tools, "max_tokens": 100}
    with anthropic.Anthropic(base_url=speaker.url, api_key="none") as client:
        with client.messages.stream(**body) as stream:
            streamed = stream.get_final_message()
        for message in (streamed, client.messages.create(**body)):
            thought, answer, *calls = message.content
            assert (thought.thinking, answer.text) == ("Two cities.", "Looking them up.")
            assert [one.input for one in calls] == CITIES and message.stop_reason == "tool_use"


@pytest.mark.parametrize(
    "off",
    [
        {"enable_thinking": False},
        {"reasoning_effort": "none"},
        {"chat_template_kwargs": {"enable_thinking": False}},
    ],
)
def test_reasoning_can_be_switched_off(http, off):
    def prompt(fields):
        return http.post("/v1/internal/chat-prompt", json={"messages": QUESTION} | fields).json()["prompt"]

    assert prompt(off) == prompt({}) + "<think>\n\n</think>\n\n"


def test_a_stream_is_kept_alive_while_the_prompt_is_read(speaker, http, monkeypatch):
    monkeypatch.setattr(call, "KEEP_ALIVE_SECONDS", 0.01)
    speaker.may_speak.clear()
    with http.stream("POST", "/v1/chat/completions", json=CHAT | {"stream": True}) as response:
        lines = response.iter_lines()
        assert next(line for line in lines if line.startswith(":")) == ": waiting"
        speaker.may_speak.set()
        assert "data: [DONE]" in list(lines)
