import argparse
from contextlib import closing

import pytest
from starlette.testclient import TestClient

from plimsoll.api.site import build_api
from plimsoll.app import App
from plimsoll.cli.flags.access import access_warnings, add_access_flags, check_tls, listen_host, read_access
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.load import LoadOptions
from tests.conftest import CACHE


def flags(*words):
    parser = argparse.ArgumentParser()
    add_access_flags(parser)
    return parser.parse_args(words)


@pytest.fixture(scope="module")
def started_with(tmp_path_factory):
    """Its clients call the application directly, and open no connection."""
    with closing(App(Folders(tmp_path_factory.mktemp("data"), CACHE))) as app:
        yield lambda *words: TestClient(
            build_api(app, lambda: True, read_access(flags(*words))), headers={"host": "127.0.0.1:5000"}
        )


def test_keys(started_with):
    client = started_with("--api-key", "user", "--admin-key", "boss")
    ordinary, admin = "/v1/internal/model/info", "/v1/internal/lora/list"
    for path, headers, status in [
        (ordinary, {}, 401),
        (ordinary, {"authorization": "Bearer use"}, 401),
        (ordinary, {"authorization": "bearer user"}, 200),
        (ordinary, {"x-api-key": "user"}, 200),
        (ordinary, {"x-api-key": "boss"}, 200),
        (admin, {"x-api-key": "user"}, 401),
        (admin, {"x-api-key": "boss"}, 200),
        ("/metrics", {}, 401),
        ("/health", {}, 200),
        ("/docs", {}, 200),
    ]:
        assert client.get(path, headers=headers).status_code == status, (path, headers)
    assert "--admin-key" in client.post("/v1/internal/model/unload").json()["error"]["message"]
    assert client.post("/v1/messages").json()["error"]["type"] == "authentication_error"
    assert started_with("--api-key", "user").get(admin, headers={"x-api-key": "user"}).status_code == 200
    assert [started_with("--admin-key", "boss").get(path).status_code for path in (ordinary, admin)] == [
        200,
        401,
    ]


@pytest.mark.parametrize(
    ("headers", "flag", "value"),
    [
        ({"host": "llm.example:5000"}, "--allow-host", "llm.example"),
        ({"origin": "http://localhost:3000"}, "--allow-origin", "http://localhost:3000"),
    ],
)
def test_a_refusal_names_the_flag_that_lifts_it(started_with, headers, flag, value):
    for words in ((), ("--listen",)):
        refusal = started_with(*words).get("/health", headers=headers)
        assert refusal.status_code == 403 and f"{flag} {value}" in refusal.json()["error"]["message"]
        assert "access-control-allow-origin" not in refusal.headers
    assert started_with(flag, value).get("/health", headers=headers).status_code == 200


def test_an_allowed_site_gets_through_a_preflight_without_a_key_and_can_read_errors(started_with):
    client = started_with("--allow-origin", "https://App.example/", "--api-key", "user")
    origin = {"origin": "https://app.example"}
    asks = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    for response, status in [
        (client.options("/v1/messages", headers=origin | asks), 200),
        (client.get("/v1/models", headers=origin), 401),
    ]:
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (
            status,
            origin["origin"],
        )


def test_listening_is_asked_for_and_warns_of_what_is_open(started_with):
    def warnings(*words):
        return " ".join(access_warnings(flags(*words), read_access(flags(*words)), page=True, api=True))

    assert [listen_host(flags(*words)) for words in ((), ("--listen-host", "::"), ("--listen",))] == [
        "127.0.0.1",
        "127.0.0.1",
        "0.0.0.0",
    ]
    assert "--api-key" in warnings("--listen") and "--gradio-auth" in warnings("--listen")
    assert warnings() == warnings("--listen", "--api-key", "k", "--gradio-auth", "a:b") == ""
    by_number = {"host": "192.0.2.7:5000"}
    assert [
        started_with(*words).get("/health", headers=by_number).status_code for words in ((), ("--listen",))
    ] == [403, 200]


def test_a_subpath_is_taken_whether_or_not_the_proxy_strips_it(started_with):
    client = started_with("--subpath", "llm/", "--api-key", "user")
    for prefix in ("", "/llm"):
        assert "/llm/openapi.json" in client.get(f"{prefix}/docs").text
        assert client.get(f"{prefix}/v1/internal/lora/list").status_code == 401
        assert client.get(f"{prefix}/v1/internal/lora/list", headers={"x-api-key": "user"}).status_code == 200


def test_logins_come_from_the_flag_and_the_file(tmp_path):
    (path := tmp_path / "logins").write_text("b:2, c:3:4\r\n\nd:5\n")
    logins = read_access(flags("--gradio-auth", "a:1", "--gradio-auth-path", str(path))).logins
    assert logins == (("a", "1"), ("b", "2"), ("c", "3:4"), ("d", "5"))


@pytest.mark.parametrize(
    "words",
    [
        ("--gradio-auth", "name"),
        ("--gradio-auth", ""),
        ("--allow-origin", "localhost:3000"),
        ("--allow-host", "a/b"),
        ("--subpath", '"><b>'),
        ("--subpath", "../x"),
    ],
)
def test_a_bad_access_flag_is_named(words):
    with pytest.raises(PlimsollError, match=words[0]):
        read_access(flags(*words))


def test_bad_tls_files_are_named(tmp_path):
    (text := tmp_path / "notes.txt").write_text("no certificate")
    for files in ((None, text), (tmp_path / "missing.pem", None), (text, text)):
        with pytest.raises(PlimsollError, match="--ssl-certfile"):
            check_tls(*files)


def test_only_a_request_with_the_admin_key_may_override_the_memory_plan(folders, tiny):
    folders.models.mkdir(parents=True, exist_ok=True)
    (folders.models / "m.gguf").symlink_to(tiny.gguf("llama"))
    with closing(App(folders, LoadOptions(memory_budget="1MiB", threads=1))) as app:

        def load(*words, **args):
            site = build_api(app, lambda: True, read_access(flags(*words)))
            client = TestClient(site, headers={"host": "127.0.0.1:5000", "x-api-key": "boss"})
            return client.post("/v1/internal/model/load", json={"model_name": "m.gguf", "args": args})

        assert "does not fit" in load(force=True).text
        assert "--admin-key" in app.traffic.recent()[0].notices[0]
        assert "does not fit" in load("--admin-key", "boss").text
        assert load("--admin-key", "boss", force=True).json() == "OK"
