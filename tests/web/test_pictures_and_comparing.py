import json

import httpx
from playwright.sync_api import expect

from plimsoll.options.load import LoadOptions
from plimsoll.web.site import build_site
from tests.remote.mock_server import HANG, MockServer, says
from tests.support.images import image_file
from tests.support.server import serving
from tests.web.driving import press, replies, serious_violations

PASTE = """(bytes) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "<b>red.webp"));
    const event = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true });
    document.querySelector("#message textarea").dispatchEvent(event);
}"""


def test_a_picture_waits_for_a_model_that_sees_and_then_two_models_answer(page, app, tiny):
    app.settings.change_sampling({"max_new_tokens": 4, "ban_eos_token": True})
    app.models.load(str(tiny.gguf("llama")), LoadOptions(threads=1))
    with MockServer(max_model_len=4096) as remote, serving(build_site(app, lambda: True)) as url:
        app.models.remote.connect(remote.url, "")
        page.goto(url)
        expect(page.locator("#attach")).to_be_visible()
        show_a_picture(page, app, remote)
        app.models.load(str(tiny.gguf("llama")), LoadOptions(threads=1)).wait_until_ready()
        compare(page, remote)

        address = page.locator(".sent-pictures img").get_attribute("src")
        page.close()
        with httpx.Client(trust_env=False, timeout=180) as client:
            assert client.get(address).headers["cache-control"] == "no-store"
            assert client.get(address, headers={"host": "elsewhere.example"}).is_client_error
            app.chats.delete(app.chats.list()[0].id)
            assert client.get(address).status_code == 404


def show_a_picture(page, app, remote):
    page.evaluate(PASTE, list(image_file("red", (900, 300), "WEBP")))
    expect(page.locator(".blindness")).to_contain_text("cannot see pictures")
    page.fill("#message", "What is this?")
    page.click("#send")
    expect(page.locator("#composer .feedback")).to_contain_text("The message was not sent")
    page.reload()
    expect(page.locator(".unsent-picture img")).to_have_js_property("naturalWidth", 640)
    expect(page.locator("#message textarea")).to_have_value("What is this?")

    app.models.remote.choose("alpha").wait_until_ready()
    expect(page.locator(".blindness")).to_be_empty()
    page.fill("#message", "")
    page.click("#send")
    expect(replies(page, "done")).to_contain_text("Hello there")
    assert "data:image/png;base64," in json.dumps(remote.bodies[-1])
    expect(page.locator(".unsent-picture")).to_have_count(0)
    press(page, "Enlarge <b>red.webp")
    expect(page.get_by_role("dialog").locator("img")).to_have_js_property("naturalWidth", 900)
    page.keyboard.press("Escape")


def compare(page, remote):
    first, second = (page.locator(f"[data-side={side}]") for side in ("first", "second"))
    expect(page.locator("#leaving")).to_be_hidden()
    page.click("#compare")
    expect(page.get_by_role("dialog")).to_contain_text("leaves this computer")
    press(page.get_by_role("dialog"), f"alpha@{remote.host}")
    expect(page.locator(".comparison")).to_contain_text("its text leaves this computer")
    remote.script.append([says("So far"), HANG])
    page.fill("#message", "And now?")
    page.click("#send")
    expect(first).to_contain_text("did not see the picture")
    expect(first.locator(".column-speed")).to_contain_text("tokens/s")
    expect(second).to_contain_text("So far")
    page.click("#stop")
    press(second, "Go on from this")
    expect(second.locator(".pick")).to_have_text("Chosen")

    page.reload()
    expect(page.locator(".pick")).to_have_text(["Go on from this", "Chosen"])
    expect(second).to_contain_text(f"The chat goes to the server at {remote.host}")
    assert first.bounding_box()["y"] == second.bounding_box()["y"]
    assert serious_violations(page, "#chat-tab") == []
    page.set_viewport_size({"width": 390, "height": 800})
    assert first.bounding_box()["x"] == second.bounding_box()["x"]
