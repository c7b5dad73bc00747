"""The server's side of the page, without a browser."""

import json
import threading

import gradio as gr
import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from plimsoll.web.guard import NothingFromOutside
from plimsoll.web.page import build_page
from plimsoll.web.site import build_site

HERE = "127.0.0.1:7860"
STRANGERS = [
    {"host": "other.example"},
    {"host": "localhost.other.example"},
    {"host": "127.0.0.1:7860@other.example"},
    {"origin": "http://other.example"},
    {"origin": "http://127.0.0.1:9999"},
    {"origin": "null"},
    {"sec-fetch-site": "cross-site", "sec-fetch-mode": "no-cors"},
]


@pytest.fixture
def ready():
    return threading.Event()


@pytest.fixture
def client(app, ready):
    """It calls the application directly, and opens no connection."""
    return TestClient(build_site(app, ready.is_set), headers={"host": HERE})


def answer(socket):
    while "answers" not in (message := socket.receive_json()):
        pass
    return message


def test_health_waits_for_the_model(client, ready):
    assert client.get("/health").status_code == 503
    ready.set()
    assert client.get("/health").status_code == 200


def test_other_hosts_and_origins_are_refused_everywhere(client):
    for headers in STRANGERS:
        for path in ("/", "/health", "/config", "/page/live.js"):
            assert client.get(path, headers=headers).status_code == 403, (path, headers)
        with pytest.raises(WebSocketDisconnect), client.websocket_connect("/live", headers=dict(headers)):
            pass


def test_loopback_names_and_followed_links_are_let_in(client):
    for host in (HERE, "localhost:7860", "[::1]:7860", "localhost"):
        assert client.get("/", headers={"host": host, "origin": f"http://{host}"}).status_code == 200
    response = client.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"})
    assert "default-src 'self'" in response.headers["content-security-policy"]


@pytest.mark.parametrize("route", ["file=", "file/", "proxy="])
def test_gradio_is_not_asked_to_fetch_an_address(route, hub):
    client = TestClient(NothingFromOutside(PlainTextResponse("reached")), headers={"host": HERE})
    assert client.get(f"/gradio_api/{route}{hub.url}/x").status_code == 403
    assert client.get("/gradio_api/file=export.json").text == "reached"


def test_a_bad_call_is_answered_and_the_socket_goes_on(client):
    with client.websocket_connect("/live") as socket:
        socket.send_text("{not json")
        assert "Reload" in answer(socket)["error"]
        socket.send_bytes(b"\xff")
        assert "Reload" in answer(socket)["error"]
        sending = {"chat": None, "begin": "", "after": None, "extras": {}}
        for action, arguments, expected in [
            ("find", {}, "Reload"),
            ("send", {"chat": None}, "Reload"),
            ("send", sending | {"text": 5}, "Reload"),
            ("load_starter", {"starter": "unknown"}, "no longer offered"),
            ("send", sending | {"text": "Hello \ud83d"}, "No model is loaded"),
        ]:
            socket.send_text(json.dumps({"id": 1, "action": action, "arguments": arguments}))
            assert expected in answer(socket)["error"]


def test_gradio_offers_no_endpoint_and_holds_no_state(app):
    page = build_page(app)
    assert page.fns and {listener.api_visibility for listener in page.fns.values()} == {"private"}
    assert not any(listener.cancels for listener in page.fns.values())
    assert not any(isinstance(block, gr.State | gr.Chatbot) for block in page.blocks.values())


def test_gradio_keeps_no_history_and_serves_nothing_from_the_data_folder(app, client):
    config = client.get("/config").json()
    assert (config["run_history"], config["footer_links"]) == (False, [])
    assert app.folders.database.exists()
    assert client.get(f"/gradio_api/file={app.folders.database}").status_code == 403
