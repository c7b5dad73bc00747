"""A remote model through our own API."""

from starlette.testclient import TestClient

from plimsoll.access.rules import Access
from plimsoll.api.site import build_api
from tests.remote.conftest import HELLO
from tests.remote.mock_server import DONE, Status, says, used, whole


def test_replies_have_the_servers_counts_and_refusals(user, mock):
    client = TestClient(build_api(user.app, lambda: True, Access()), base_url="http://127.0.0.1")
    assert client.get("/v1/models").json()["data"][0]["id"] == f"alpha@{mock.host}"

    def chat(**fields):
        return client.post("/v1/chat/completions", json={"messages": HELLO, **fields})

    mock.script.append([says(reasoning="Hm"), says("Hi", "stop"), used(31, 2), DONE])
    reply = chat(min_p=0.1).json()
    message = reply["choices"][0]["message"]
    assert (message["content"], message["reasoning_content"], reply["usage"]["total_tokens"]) == (
        "Hi",
        "Hm",
        33,
    )
    assert "cannot honour min_p" in reply["notices"][0]

    mock.script.append(whole('<tool_call>[{"name": "now", "arguments": {}}]</tool_call>'))
    reply = chat(tools=[{"type": "function", "function": {"name": "now"}}]).json()
    assert reply["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "now"

    mock.script.append(Status(400, {"error": {"message": "The maximum context length is 9 tokens"}}))
    assert chat().json()["error"]["code"] == "context_length_exceeded"
    assert "not known here" in client.post("/v1/internal/encode", json={"text": "Hi"}).text
