"""The Download card and its neighbours, on one server whose hub is the mock."""

import json
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from plimsoll.core.units import GIB, MIB
from tests.catalog.builders import gguf, write
from tests.catalog.mock_hub import MockHub
from tests.support.server import serve
from tests.support.sparse_gguf import write_llama
from tests.support.waiting import wait_for
from tests.web.driving import open_tab

TOKEN = "hf_friend"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    home = tmp_path_factory.mktemp("shop")
    with MockHub() as hub:
        environment = {
            "HOME": str(home),
            "HF_HOME": str(home / "hf"),
            "HF_TOKEN": "",
            "HF_ENDPOINT": hub.url,
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        with serve("--memory-budget", "6GiB", "--verbose", data_dir=home / "data", env=environment) as server:
            yield SimpleNamespace(hub=hub, server=server, cache=home / "hub", data=home / "data")


def visit(page, shop):
    page.goto(shop.server.url)
    open_tab(page, "Model")
    expect(page.locator("#disk summary")).to_contain_text("free")


def find(page, text):
    page.get_by_label("Repository").fill(text)
    page.keyboard.press("Enter")


def test_a_search_leads_to_quants_with_verdicts(page, shop, tmp_path):
    hub = shop.hub
    path = write_llama(tmp_path / "m-Q4_K_M.gguf", 32, 4096, 11008, 32, 8, 4096)
    with path.open("rb") as file:
        head = file.read(MIB)
    hub.sizes = {path.name: path.stat().st_size, "m-Q2_K.gguf": 2 * GIB, "m-Q8_0.gguf": 8 * GIB}
    hub.repositories["o/tern-GGUF"] = dict.fromkeys(hub.sizes, head)
    hub.search_results = [
        {"id": name, "downloads": count, "pipeline_tag": "text-generation", "tags": [tag], "gated": gated}
        for name, count, tag, gated in [("o/big", 9000, "mlx", "auto"), ("o/tern-GGUF", 50, "gguf", False)]
    ]
    hub.requests.clear()
    hub.queries.clear()
    visit(page, shop)
    page.get_by_label("Repository").press_sequentially("<b>tern")
    page.keyboard.press("Enter")
    found = page.locator("#found")
    expect(found.get_by_role("status")).to_have_text("2 models for “<b>tern”")
    assert (hub.requests, hub.queries[0]["search"]) == (["/api/models"], ["<b>tern"])
    expect(found.locator(".result")).to_contain_text(["o/bigGatedMLX9,000 downloads", "o/tern-GGUFGGUF50"])

    found.get_by_role("button", name="o/tern-GGUF").click()
    expect(found.locator(".quant .choice-name")).to_contain_text(
        ["Q2_K2.0 GiB", "Recommended", "Q8_08.0 GiB"]
    )
    expect(found.locator(".quant b")).to_have_text(["Fits", "Fits", "Will not fit"])
    expect(found.locator(".quant:has(.best)")).to_contain_text("Q4_K_M")
    expect(found).to_contain_text("may take 6.0 GiB of memory")

    asked = len(hub.requests)
    found.get_by_role("button", name="Back").click()
    expect(found.locator(".result")).to_have_count(2)
    assert len(hub.requests) == asked


def test_a_gated_model_is_downloaded_with_a_token_and_deleted(page, shop):
    shop.hub.repositories["o/gated"] = {"g-Q4_K_M.gguf": gguf(width=512)}
    shop.hub.gated.add("o/gated")
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    visit(page, shop)
    find(page, "https://huggingface.co/o/gated/blob/main/g-Q4_K_M.gguf")
    offer, token = page.locator(".quant"), page.locator("#token")
    offer.get_by_role("button", name="Download").click()
    expect(offer.get_by_role("alert")).to_contain_text("o/gated is gated")
    offer.get_by_role("button", name="Enter an access token").click()
    page.keyboard.type("two words\n")
    expect(token.get_by_role("alert")).to_contain_text("not an access token")
    page.keyboard.type(f"{TOKEN}\n")
    expect(token).to_contain_text("The token of friend is saved")
    expect(token.locator("input")).to_have_value("")

    offer.get_by_role("button", name="Try again").click()
    expect(offer.locator(".downloaded")).to_be_visible()
    expect(page.locator("#models")).to_contain_text("o/gated:Q4_K_M")
    kept = page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    assert "friend" in "".join(frames)
    assert TOKEN not in json.dumps([frames, kept, page.content(), shop.server.log()])
    token.get_by_role("button", name="Forget").click()
    expect(token.locator("summary")).to_contain_text("For gated models")
    assert not (shop.data / "hub-token").exists()

    write(shop.data / "models" / "mine.gguf", gguf())
    disk = page.locator("#disk")
    disk.locator("summary").click()
    disk.get_by_role("button", name="Delete o/gated").click()
    expect(disk.get_by_role("alert")).to_have_text("Delete o/gated:Q4_K_M (8 KiB) from the disk?")
    page.keyboard.press("Enter")  # on Keep
    disk.get_by_role("button", name="Delete o/gated").click()
    assert list(shop.cache.rglob("g-Q4_K_M.gguf"))
    disk.get_by_role("button", name="Delete", exact=True).click()
    expect(disk.get_by_role("status")).to_contain_text("freed 8 KiB")
    assert not list(shop.cache.rglob("g-Q4_K_M.gguf"))
    expect(page.locator("#models")).to_contain_text("mine.gguf")
    expect(page.locator("#models")).not_to_contain_text("o/gated")
    expect(disk).not_to_contain_text("mine.gguf")
    expect(offer.get_by_role("button", name="Download")).to_be_visible()


def test_a_cancelled_download_can_be_deleted(page, shop):
    shop.hub.repositories["o/slow"] = {"s-Q4_K_M.gguf": gguf(width=MIB // 2)}
    visit(page, shop)
    find(page, "o/slow:Q4_K_M")
    offer, disk = page.locator(".quant"), page.locator("#disk")
    expect(offer).to_contain_text("8 MiB")
    shop.hub.faults.append("stall")
    offer.get_by_role("button", name="Download").click()
    wait_for(lambda: any(part.stat().st_size for part in shop.cache.rglob("*.incomplete")), "the first bytes")
    offer.get_by_role("button", name="Cancel").click()
    expect(offer).to_contain_text("Stopped")
    disk.locator("summary").click()
    disk.get_by_role("button", name="Delete unfinished downloads").click()
    disk.get_by_role("button", name="Delete", exact=True).click()
    expect(disk.get_by_role("status")).to_contain_text("Deleted unfinished downloads")
    expect(disk).not_to_contain_text("Unfinished")
    assert not list(shop.cache.rglob("*.incomplete"))


def test_a_tiny_model_is_quantised(page, shop, tiny):
    write(shop.data / "models" / "wee.gguf", tiny.gguf("llama").read_bytes())
    visit(page, shop)
    convert = page.locator("#convert")
    convert.locator("summary").click()
    convert.get_by_label("From").select_option("wee.gguf")
    convert.get_by_label("To", exact=True).select_option("gguf Q4_0")
    convert.get_by_role("button", name="Convert").click()
    expect(page.locator("#conversions")).to_contain_text("wee-Q4_0.gguf is ready to load")
    expect(page.locator("#models")).to_contain_text("wee-Q4_0.gguf")
    expect(convert.locator("option:disabled")).to_have_text("GGUF Q4_0 (made already)")
    expect(page.locator("#disk li", has_text="wee")).to_contain_text(["wee-Q4_0.gguf"])
    made, source = (shop.data / "models" / name for name in ("wee-Q4_0.gguf", "wee.gguf"))
    assert made.stat().st_size < source.stat().st_size


def test_the_prompt_cache_is_cleared_limited_and_turned_off(page, shop):
    entry = write(shop.data / "prompt-cache" / f"{0:024}-owner" / "entry.state", bytes(2048))
    visit(page, shop)
    cache = page.locator("#prompt-cache")
    expect(cache.locator("summary")).to_contain_text("2 KiB of 8 GiB used")
    cache.locator("summary").click()
    cache.get_by_role("button", name="Clear the cache").click()
    expect(cache.get_by_role("status")).to_contain_text("freed 2 KiB")
    assert not entry.exists()
    for typed, outcome in [("-1", "must be from 0 to"), ("", "as a number"), ("1.5", "Nothing of 1.5 GiB")]:
        cache.get_by_label("Size limit").fill(typed)
        page.keyboard.press("Enter")
        expect(cache).to_contain_text(outcome)
    cache.get_by_label("Size limit").fill("0")
    page.keyboard.press("Enter")
    expect(cache.locator("summary")).to_contain_text("Off")
    assert "prompt_cache_gib: 0" in (shop.data / "settings.yaml").read_text()
