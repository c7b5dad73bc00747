import json
import socket
from urllib.parse import urlsplit

import hypothesis
import pytest
import schemathesis
from hypothesis import strategies as st
from schemathesis import GenerationMode

from plimsoll.api.bodies import LARGEST_BODY_BYTES
from tests.api.wire import QUESTION
from tests.catalog.mock_hub import MockHub

UNENFORCEABLE = {"type": "array", "uniqueItems": True}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "narrator", "content": "Hi"}]}, "messages.0.role"),
        (
            {"messages": [{"role": "user", "content": [{"type": "text", "text": 5}]}]},
            "messages.0.content.0.text",
        ),
        ({"temperature": -1}, "temperature"),
        ({"max_tokens": 0}, "at least 1"),
        ({"n": 129}, "128"),
        ({"metadata": json.loads("[" * 100 + "]" * 100)}, "more than 100 levels"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}] * 101}]}, "100 pictures"),
        ({"messages": [*QUESTION * 2000, {"role": "narrator"}]}, "messages.2000.role"),
        ({"logit_bias": {"cat": 1}}, "logit_bias"),
        ({"preset": "../settings"}, "preset"),
        ({"tool_choice": "required"}, "tool"),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"schema": UNENFORCEABLE}}},
            "uniqueItems",
        ),
        ({"grammar_string": "root ::= missing"}, "missing"),
    ],
)
def test_a_mistake_is_400_before_the_stream_and_names_its_cause(http, spec, fields, words):
    response = http.post("/v1/chat/completions", json={"messages": QUESTION, "stream": True} | fields)
    assert response.status_code == 400
    assert words in spec.check("ErrorResponse", response.json())["error"]["message"]


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff\xfe\xfd", b'{"prompt": "a", "top_p": NaN}', b"[" * 10**5]
)
def test_a_body_that_is_no_json_object_is_400(http, spec, body):
    response = http.post("/v1/completions", content=body)
    assert response.status_code == 400 and spec.check("ErrorResponse", response.json())


def test_curl_s_content_type_and_half_an_emoji_are_taken(http):
    headers = {"content-type": "application/x-www-form-urlencoded"}
    tokens = http.post("/v1/internal/encode", content=json.dumps({"text": "a\ud83d"}), headers=headers).json()
    assert http.post("/v1/internal/decode", json=tokens).json()["text"] == "a\ufffd"


def test_an_unknown_route_or_method_has_an_error_s_shape(http, spec):
    assert "/v1" in spec.check("ErrorResponse", http.post("/chat/completions").json())["error"]["message"]
    assert http.get("/v1/messages").json()["type"] == "error"


def test_a_large_body_is_413_before_it_is_sent_and_also_when_it_has_no_length(server, http):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as link:
        head = f"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {LARGEST_BODY_BYTES + 1}"
        link.sendall(f"{head}\r\n\r\n".encode())
        assert link.recv(100).startswith(b"HTTP/1.1 413")
    chunks = (b" " * 2**20 for _ in range(LARGEST_BODY_BYTES // 2**20 + 1))
    error = http.post("/v1/messages", content=chunks).json()["error"]
    assert error["type"] == "request_too_large" and "32 MiB" in error["message"]


def test_too_many_texts_to_embed_are_refused(http):
    response = http.post("/v1/embeddings", json={"input": ["a"] * 2049})
    assert response.status_code == 400 and "at most 2048" in response.text


def test_an_image_s_address_is_not_fetched(http):
    with MockHub() as hub:
        content = [{"type": "image_url", "image_url": {"url": f"{hub.url}/cat.png"}}]
        response = http.post(
            "/v1/chat/completions", json={"messages": [{"role": "user", "content": content}]}
        )
        assert response.status_code == 400 and "image_url" in response.text and not hub.requests


def test_no_request_that_our_own_description_suggests_gives_500(server, http):
    described = schemathesis.openapi.from_dict(http.get("/openapi.json").json())
    # These would take the model away from the rest; test_models.py has them.
    for result in described.exclude(path_regex="/model/(un)?load$").get_all_operations():
        operation = result.ok()

        @hypothesis.settings(max_examples=15 if operation.method == "post" else 2, phases=["generate"])
        @hypothesis.given(
            st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
        )
        def send(case):
            if isinstance(case.body, dict):
                case.body |= {"truncation_length": 0, "max_tokens_second": 0, "auto_max_new_tokens": False}
                case.body |= dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), 1)
            # Its own limit of 10 s would time the start of the embedding worker.
            checks = [schemathesis.checks.not_a_server_error]
            case.call_and_validate(base_url=server.url, checks=checks, timeout=http.timeout.read)

        send()
