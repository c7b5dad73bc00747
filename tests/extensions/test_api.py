"""Extensions through the API."""

import httpx
import openai
import pytest

from plimsoll.access.rules import Access
from plimsoll.api.site import build_api
from tests.extensions.test_replies import QUESTION, TO_ITALY
from tests.support.server import serving

# OpenAI has retired /v1/completions, but local clients have not.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")
ASKING = {"model": "any", "messages": [{"role": "user", "content": QUESTION}], "max_tokens": 7}
ROUTES = """
@hook
def routes(app, router):
    @router.post("/count")
    def count(body: dict[str, str]):
        if not body:
            raise Problem("Send a text.")
        return {"tokens": len(app.encode(body["text"]))}
"""


@pytest.fixture(scope="module")
def http(running):
    site = build_api(running, lambda: True, Access(api_key="key"))
    with serving(site) as url, httpx.Client(base_url=url, trust_env=False, timeout=600) as client:
        client.headers["Authorization"] = "Bearer key"
        yield client


@pytest.fixture
def client(http):
    return openai.OpenAI(base_url=f"{http.base_url}/v1", api_key="key", http_client=http, max_retries=0)


def test_chats_and_completions_get_the_stored_text(client, extend):
    extend("italy", TO_ITALY)
    assert "ROME" in client.chat.completions.create(**ASKING).choices[0].message.content
    completion = client.completions.create(model="any", prompt="The capital of France is", n=2)
    assert ["ROME" in choice.text for choice in completion.choices] == [True, True]


def test_a_stream_is_added_to_or_says_that_it_could_not_be_rewritten(client, extend):
    def streamed():
        chunks = list(client.chat.completions.create(**ASKING, stream=True))
        return "".join(each.choices[0].delta.content or "" for each in chunks), chunks[-1].to_json()

    extend("signed", "@hook\ndef change_output(text):\n    return text + ' Yours, P.'")
    assert streamed()[0] == "The capital of France is Paris. Yours, P."
    extend("italy", TO_ITALY)
    text, last = streamed()
    assert text == "The capital of Italy is Rome."
    assert "Ask without `stream`" in last


def test_function_calls_in_the_history_survive_a_change_of_it(http, extend):
    extend("same", "@hook\ndef change_history(history):\n    return history")
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    messages = [
        {"role": "system", "content": "Be terse."},
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Sleet"},
    ]
    prompt = http.post("/v1/internal/chat-prompt", json={"messages": messages}).json()["prompt"]
    assert all(word in prompt for word in ("Be terse.", "Oslo", "Sleet"))


def test_a_route_is_behind_the_key_and_goes_with_its_extension(http, extend):
    def count(body, **more):
        return http.post("/extensions/counter/count", json=body, **more)

    assert count({}).status_code == 404
    extension = extend("counter", ROUTES)
    assert count({"text": "one two"}).json() == {"tokens": 2}
    assert count({"text": "one"}, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert (count({}).status_code, count({}).json()["error"]["message"]) == (400, "Send a text.")
    assert count([1]).status_code == 400
    assert extension.is_running
    failed = count({"other": ""})
    assert failed.status_code == 500
    assert "counter failed in an API route" in failed.json()["error"]["message"]
    assert count({"text": "one"}).status_code == 404


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize("fault", ["SystemExit", "CancelledError"])
def test_a_route_that_raises_what_is_no_exception_is_switched_off_too(http, extend, kind, fault):
    source = f"""
    from asyncio import CancelledError

    @hook
    def routes(router):
        @router.get("/leave")
        {kind} leave():
            raise {fault}
    """
    extension = extend("leaver", source)
    failed = http.get("/extensions/leaver/leave")
    assert (failed.status_code, failed.json()["error"]["message"]) == (500, extension.problem)
    assert fault in extension.problem
