import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.catalog.mock_hub import MockHub
from tests.support.server import serve
from tests.web.driving import GREEDY

PATIENCE_MS = 120_000  # only ends a test that hangs
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


# Not for the whole session: Playwright keeps an event loop running on this thread.
@pytest.fixture(scope="package")
def browser():
    on_path = map(shutil.which, ("chromium", "chromium-browser", "google-chrome", "chrome"))
    path = os.environ.get("PLIMSOLL_TEST_BROWSER") or next(filter(None, on_path), None)
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_BROWSER)


@pytest.fixture
def page(browser):
    """Every test that uses it also shows that no script failed and nothing outside was asked for."""
    faults = []

    def check_address(request):
        address = urlsplit(request.url)
        if address.scheme not in ("data", "blob") and address.hostname != "127.0.0.1":
            faults.append(f"asked for {request.url}")

    def check_console(message):
        # A test that stops the server gets the browser's complaints about that.
        if message.type == "error" and "ERR_CONNECTION" not in message.text:
            faults.append(f"{message.text} ({message.location['url']})")

    with browser.new_context(
        viewport={"width": 1280, "height": 720}, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", check_address)
        context.on("console", check_console)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        yield context.new_page()
        assert faults == []


@pytest.fixture(scope="package")
def chat_server(smollm_gguf, tmp_path_factory):
    """A real model that writes twelve tokens at a time. Tests share it, so each makes its own chats."""
    data = tmp_path_factory.mktemp("data")
    with serve(
        "--model", smollm_gguf, *GREEDY, "--max-new-tokens", 12, "--n-ctx", 2048, data_dir=data
    ) as server:
        server.data = data
        yield server


@pytest.fixture
def hub():
    with MockHub() as hub:
        yield hub


@pytest.fixture
def newcomer(hub, tmp_path):
    """A server on a computer with no models, whose hub is the mock."""
    environment = {
        "HOME": str(tmp_path),
        "HF_ENDPOINT": hub.url,
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "0",
        "no_proxy": "127.0.0.1",
    }
    with serve(*GREEDY, "--max-new-tokens", 12, data_dir=tmp_path / "data", env=environment) as server:
        yield server
