import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.api.wire import metric
from tests.support.waiting import wait_for

ENDLESS = {"prompt": "One, two,", "max_tokens": 4000, "ban_eos_token": True}


def idle(http):
    return metric(http, "plimsoll_replies_running") + metric(http, "plimsoll_replies_waiting") == 0


def test_thirty_two_clients_get_their_own_text_while_a_third_leave(client, http):
    def visit(number):
        own = f"client {number} says {number * 37} 안녕 to {number}"
        leaves = number % 3 == 0
        fields = {"regex": own + "( and on){2000}" * leaves}
        with client.completions.create(
            model="", prompt=f"{number}:", stream=True, extra_body=fields
        ) as stream:
            text = ""
            for chunk in stream:
                text += chunk.choices[0].text
                if leaves and len(text) > 12:
                    return own.startswith(text)
        return text == own

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(visit, range(32))) == [True] * 32
    wait_for(lambda: idle(http), "the leavers' work to end")


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_stops_its_running_and_queued_work(server, http, stream):
    before = len(server.running.log())
    with send_and_wait(server, ENDLESS | {"n": 12, "stream": stream}):
        wait_for(
            lambda: metric(http, "plimsoll_replies_running") and metric(http, "plimsoll_replies_waiting")
        )
    wait_for(lambda: idle(http), "the work to end")
    lengths = re.findall(r"(\d+) tokens, context", server.running.log()[before:])
    assert lengths and all(int(length) < ENDLESS["max_tokens"] for length in lengths)
    assert 'route="/v1/completions",status="499"' in http.get("/metrics").text


def test_a_full_queue_is_429_with_retry_after(server, http):
    limit = int(metric(http, "plimsoll_queue_limit"))
    with send_and_wait(server, ENDLESS | {"n": limit}):
        wait_for(lambda: not idle(http))
        refusal = http.post("/v1/completions", json=ENDLESS)
        assert refusal.status_code == 429 and int(refusal.headers["retry-after"]) > 0
    wait_for(lambda: http.post("/v1/completions", json=ENDLESS | {"max_tokens": 1}).status_code == 200)
    wait_for(lambda: idle(http))


def send_and_wait(server, body):
    """Closing what it returns is leaving."""
    link = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port))
    content = json.dumps(body)
    head = f"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}"
    link.sendall(f"{head}\r\n\r\n{content}".encode())
    return link
