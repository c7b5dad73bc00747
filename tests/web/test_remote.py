from playwright.sync_api import expect

from plimsoll.web.site import build_site
from tests.remote.mock_server import MockServer
from tests.support.server import serving
from tests.web.driving import open_tab, press, replies, send, serious_violations

KEY = "sk-never-to-be-shown"


def test_connecting_on_the_model_tab_says_where_text_goes_and_never_shows_the_key(page, app):
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    models = ["alpha", "<b>beta</b>"]
    with MockServer(models, KEY) as remote, serving(build_site(app, lambda: True)) as url:
        page.goto(url)
        open_tab(page, "Model")
        card = page.locator("#remote")
        card.get_by_text("Remote server").click()
        page.fill("#remote-url", remote.url)
        press(card, "Connect")
        expect(card.get_by_role("alert")).to_contain_text("wants a key")
        page.fill("#remote-key", KEY)
        press(card, "Connect")
        page.select_option("#remote-model", models[1])
        expect(page.locator("#leaving")).to_be_hidden()
        page.fill("#remote-context", "2,048")
        press(card, "Use this model")
        expect(page.locator("#loaded")).to_contain_text("2,048 tokens")
        expect(page.locator("#remote-key")).to_have_value("")
        assert serious_violations(page, "#remote") == []

        open_tab(page, "Chat")
        expect(page.locator("#leaving")).to_contain_text(f"goes to the server at {remote.host}")
        expect(page.locator("#welcome")).to_contain_text("answers on a remote server")
        expect(page.locator("#context-meter")).to_contain_text("≈")
        send(page, "Hi")
        expect(replies(page).locator(".content")).to_have_text("Hello there")
        assert [(body["model"], body["messages"][-1]["content"]) for body in remote.bodies] == [
            (models[1], "Hi")
        ]

        open_tab(page, "Model")
        press(card, "Disconnect")
        expect(page.locator("#leaving")).to_be_hidden()
        page.close()
    settings = app.folders.settings.read_text()
    assert remote.url in settings and frames and KEY not in settings + "".join(map(str, frames))
