"""The server's side of the page, without a browser."""

import asyncio
import json
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import gradio as gr
import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from plimsoll.access.rules import Access
from plimsoll.web.confinement import use_own_temporary_folder
from plimsoll.web.guard import NothingFromOutside
from plimsoll.web.live.feeds import Feeds
from plimsoll.web.page import build_page
from plimsoll.web.parts import STATIC_FOLDER, as_problem, as_text
from plimsoll.web.site import build_site
from tests.support.waiting import wait_for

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


def test_an_api_client_at_the_page_s_port_is_told_where_to_go(app, client):
    refused = client.post("/v1/chat/completions", json={})
    assert refused.status_code == 404 and refused.json()["error"]["message"].endswith(" --api")
    app.traffic.address = "http://127.0.0.1:5001"
    assert "The API is at http://127.0.0.1:5001/v1." in client.get("/v1/models").text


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


def test_a_page_on_the_network_still_refuses_other_web_sites(app):
    """Gradio's own rule lets any origin in once the host is not a local one."""
    site = build_site(app, lambda: True, Access(beyond_loopback=True))
    client = TestClient(site, headers={"host": "192.0.2.1:7860"})
    assert client.get("/config").status_code == 200
    refusal = client.get("/config", headers={"origin": "http://other.example"})
    assert refusal.status_code == 403 and "access-control-allow-origin" not in refusal.headers


def test_only_streams_wait_in_gradio_s_queue_and_no_tab_holds_a_connection(app):
    assert {(each.queue, each.trigger_mode) for each in build_page(app).fns.values() if each.fn} == {
        (False, "always_last")
    }
    app.extensions.start(["Playground"])
    page = build_page(app)
    assert {listener.api_visibility for listener in page.fns.values()} == {"private"}
    queued = {event for each in page.fns.values() if each.queue for _, event in each.targets}
    assert queued == {"click", "then"}
    assert not page.get_config_file()["connect_heartbeat"]
    assert not any(isinstance(block, gr.Timer) for block in page.blocks.values())


def test_gradio_has_our_look_and_no_analytics(client):
    config = client.get("/config").json()
    assert "/page/base.css" in config["head"] and "#faf9f6" in client.get("/theme.css").text
    assert not config["analytics_enabled"] and not any("//" in each for each in config["stylesheets"])


def test_analytics_are_off_before_an_extension_can_import_gradio(monkeypatch):
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "True")
    script = "import os, plimsoll.extension; print(os.environ['GRADIO_ANALYTICS_ENABLED'])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_variables_for_other_gradio_programs_change_nothing(app, monkeypatch, tmp_path):
    theirs = tmp_path / "gradio" / "upload.txt"
    theirs.parent.mkdir()
    theirs.write_text("Private")
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(theirs.parent))
    monkeypatch.setenv("GRADIO_ALLOWED_PATHS", str(app.folders.data))
    monkeypatch.setenv("GRADIO_ROOT_PATH", "/elsewhere")
    monkeypatch.setenv("GRADIO_VIBE_MODE", "1")
    client = TestClient(build_site(app, lambda: True), headers={"host": HERE})
    assert client.get("/config").json()["root"] == f"http://{HERE}"
    for route in (f"file={theirs}", f"file={app.folders.database}", "vibe-code"):
        assert client.get(f"/gradio_api/{route}").status_code == 403, route


def test_uploads_to_gradio_are_limited_private_and_go_with_the_program(client):
    def upload(size):
        return client.post("/gradio_api/upload", files={"files": ("a.txt", bytes(size))})

    assert upload(2 * 2**20).status_code == 413
    folder = Path(upload(10).json()[0]).parents[1]
    assert folder.name.startswith("plimsoll-page-") and folder.stat().st_mode & 0o077 == 0
    owner = threading.Event()
    use_own_temporary_folder(owner)
    folder = Path(gr.utils.get_upload_folder())
    (folder / "a.txt").touch()
    del owner
    assert not folder.exists()


def test_an_input_in_the_shape_of_a_file_is_not_downloaded(client, hub):
    listeners = client.get("/config").json()["dependencies"]
    listener = next(each for each in listeners if each["backend_fn"] and len(each["inputs"]) == 1)
    file = {"path": f"{hub.url}/a.png", "meta": {"_type": "gradio.FileData"}}
    answer = client.post("/gradio_api/run/predict", json={"fn_index": listener["id"], "data": [file]})
    assert "does not fetch" in answer.json()["error"] and not hub.requests


def test_text_for_gradio_s_html_is_escaped():
    assert as_text("<b>") == "<p>&lt;b&gt;</p>" and "&lt;b&gt;" in as_problem(ValueError("<b>"))


def test_styles_carry_the_prefix_that_safari_needs():
    for sheet in STATIC_FOLDER.glob("*.css"):
        assert sheet.read_text().count(" user-select:") == sheet.read_text().count("-webkit-user-select:"), (
            sheet
        )


def test_gradio_s_empty_queue_sleeps_long(app, monkeypatch):
    naps, sleep = [], asyncio.sleep

    async def noted(seconds):
        naps.append(seconds)
        await sleep(seconds)

    monkeypatch.setattr("gradio.queueing.asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": noted}))
    with TestClient(build_site(app, lambda: True)):
        wait_for(lambda: len(naps) > 4)
    assert min(naps) >= 0.05


def test_quick_feeds_doze_while_nothing_happens_and_wake_together(app, client, monkeypatch):
    feeds = Feeds(app)
    assert feeds.interval_of(feeds.transcript) == feeds.transcript.interval and not feeds.stir()
    monkeypatch.setattr("plimsoll.web.live.feeds._DOZES_AFTER_SECONDS", -1)
    assert feeds.interval_of(feeds.transcript) == 2 and feeds.stir()
    assert feeds.interval_of(feeds.by_name["memory"]) == 1

    monkeypatch.setattr("plimsoll.web.live.feeds._DOZING_INTERVAL", 3600)
    with client.websocket_connect("/live") as socket:
        heard = (
            frame["data"] for frame in iter(socket.receive_json, None) if frame.get("feed") == "notebooks"
        )
        before = next(heard)
        app.notebook.create()
        socket.send_json({"id": 1, "action": "rescan_extensions"})
        assert len(next(heard)) == len(before) + 1
