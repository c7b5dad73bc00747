"""The page and the API together, with every access flag on."""

import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.server import serve
from tests.web.conftest import PATIENCE_MS
from tests.web.driving import GREEDY, QUESTION, open_tab, replies, send


@pytest.fixture(scope="module")
def server(smollm_gguf, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    key, certificate = data / "key.pem", data / "certificate.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    flags = (
        "--api",
        "--api-port",
        0,
        "--api-key",
        "secret",
        "--gradio-auth",
        "me:open sesame",
        "--subpath",
        "llm",
    )
    tls = ("--ssl-keyfile", key, "--ssl-certfile", certificate)
    with serve(
        *GREEDY, "--max-new-tokens", 12, "--model", smollm_gguf, *flags, *tls, data_dir=data
    ) as server:
        yield server


@pytest.fixture
def page(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()


def test_nothing_of_the_user_s_is_served_before_the_login(server, page):
    for path in (
        "/config",
        "/batch/results",
        "/llm/batch/results",
        "/chats/a/pictures/b",
        "/unsent-pictures/a",
    ):
        assert httpx.get(server.url + path, verify=False, trust_env=False, timeout=180).status_code == 401
    page.goto(f"{server.url}/llm/health")
    connect = """() => new Promise((done) => {
        const socket = new WebSocket(`wss://${location.host}/llm/live`);
        socket.onopen = () => done("open");
        socket.onerror = () => done("refused");
    })"""
    assert page.evaluate(connect) == "refused"


def test_after_the_login_the_page_chats_and_lists_the_api_s_requests(server, page):
    paths = []
    page.on("request", lambda request: paths.append(request.url))
    page.goto(f"{server.url}/llm/")
    page.get_by_label("username").fill("me")
    page.get_by_label("password").fill("open sesame")
    page.get_by_role("button", name="Login").click()
    send(page, QUESTION)
    expect(replies(page, "done")).to_contain_text("Paris")
    with httpx.Client(base_url=server.api_url, verify=False, trust_env=False, timeout=600) as api:
        assert api.get("/v1/<b>models").status_code == 401
        assert api.post(
            "/v1/completions", json={"prompt": "One,", "max_tokens": 3}, headers={"x-api-key": "secret"}
        )
    open_tab(page, "Model")
    expect(page.locator("#load")).to_be_enabled()
    open_tab(page, "API")
    expect(page.locator("#api-address")).to_contain_text(f"{server.api_url}/v1")
    expect(page.locator("#api-requests li")).to_contain_text(["3 out", "/v1/<b>models"])
    assert "secret" not in page.content()
    assert [url for url in paths if url.startswith("http") and not url.startswith(f"{server.url}/llm/")] == []


def test_the_openapi_page_needs_nothing_from_outside(server, page):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{server.api_url}/docs")
    page.get_by_text("Reply to a conversation, storing nothing").click()
    expect(page.locator(".opblock.is-open")).to_contain_text("max_output_tokens")
    assert all(url.startswith((server.api_url, "data:")) for url in addresses)
