import threading

from starlette.testclient import TestClient

from plimsoll.web.site import build_site
from tests.web.test_site import HERE, answer


def test_a_search_holds_up_no_other_call(app, monkeypatch):
    hub_answers = threading.Event()

    def search(text):
        hub_answers.wait(60)  # only ends a test that hangs
        return []

    monkeypatch.setattr(app.hub, "search", search)
    client = TestClient(build_site(app, lambda: True), headers={"host": HERE})
    with client.websocket_connect("/live") as socket:
        socket.send_json({"id": 1, "action": "look_up", "arguments": {"text": "tern"}})
        socket.send_json({"id": 2, "action": "stop_notebook"})
        first = answer(socket)
        hub_answers.set()
        assert [first, answer(socket)] == [
            {"answers": 2, "result": None},
            {"answers": 1, "result": {"results": []}},
        ]
