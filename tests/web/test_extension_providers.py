"""An extension's loader, worker and reader on the page, switched on and off while it is open."""

from contextlib import closing

from playwright.sync_api import expect

from plimsoll.app import App
from tests.extensions import test_loaders, test_readers, test_workers
from tests.support.extensions import write_extension
from tests.web.driving import choose, open_tab, replies, send
from tests.web.test_loading import pick, row
from tests.web.test_page import serving


def test_they_come_and_go_on_an_open_page(page, folders):
    test_loaders.furnish(folders.data)
    write_extension(folders.data, "odd", test_readers.EXTENSION, parsing=test_readers.PARSING)
    write_extension(folders.data, "speech", "", sound=test_workers.SOUND)
    with closing(App(folders, None, {"temperature": 0, "max_new_tokens": 12})) as app, serving(app) as url:
        page.goto(url)
        open_tab(page, "Model")
        expect(page.locator("#loaders li")).to_have_count(3)
        app.start_extensions(["numpy", "odd", "speech"])
        expect(page.locator("#loaders")).to_contain_text("From the extension numpy.")
        pick(page, "letters.npz")
        choose(page, "Loader", "tiny")
        expect(page.locator("#option-cache_type")).to_be_hidden()
        page.get_by_role("button", name="Load", exact=True).click()
        expect(page.locator("#loaded dd").first).to_have_text("tiny")
        assert app.settings.current.models == {"letters.npz": {"loader": "tiny"}}
        app.extensions.named("speech").handle.call(test_workers.AMPLIFIER, "pid")
        expect(page.locator("#guests")).to_contain_text("Amplifier")

        open_tab(page, "Chat")
        send(page, "Hi")
        expect(replies(page).last).to_contain_text(test_loaders.greedy([*b"user: Hi", 257, *b"assistant: "]))
        file = {"name": "notes.rev", "mimeType": "application/octet-stream", "buffer": b"eno|owt"}
        page.locator("#chat-tab input[type=file][multiple]").first.set_input_files(file)
        expect(page.locator("#chat-tab")).to_contain_text("2 pages")

        open_tab(page, "Model")
        for name in ("numpy", "speech"):
            app.extensions.switch(name, False)
        expect(page.locator("#loaders li")).to_have_count(3)
        expect(page.locator("#guests")).to_be_hidden()
        expect(row(page, "letters.npz")).to_have_count(0)
