"""Plimsoll's page in a browser, and its API on the same server, as two peers."""

import contextlib
import json
import shutil
from dataclasses import replace

from playwright.sync_api import Browser, Error, sync_playwright

from peers_harness.peer import Arrival, Ask, PeerFailed, Reply, Setup
from peers_harness.plimsoll_server import PlimsollServer
from peers_harness.server import free_port
from plimsoll.chats.archive import import_into
from plimsoll.chats.database import Database
from plimsoll.chats.store import ChatStore
from plimsoll.core.folders import Folders

_TITLE = "Subject"
# Resolves with the times of the frames that show a new reply's first words and its end.
_REGENERATE = """() => new Promise((resolve) => {
    const transcript = document.querySelector("#transcript");
    const old = transcript.lastElementChild;
    const drawn = () => new Promise((done) => {
        requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000)));
    });
    let first;
    const observer = new MutationObserver(async () => {
        const reply = transcript.lastElementChild;
        if (reply === old || !reply?.matches(".assistant")) return;
        if (reply.querySelector(".content > *")) first ??= drawn();
        if (reply.dataset.state === "streaming") return;
        observer.disconnect();
        const last = drawn();
        resolve({ ...reply.change, first: await first, last: await last });
    });
    observer.observe(transcript, { subtree: true, childList: true, attributeFilter: ["data-state"] });
    old.querySelector("button[title^=Regenerate]").click();
})"""


class PageAndApi:
    """Both write the same reply, by its seed, to the same prompt: the end of the chat that fits."""

    def __init__(self, setup: Setup, ask: Ask, held: contextlib.ExitStack) -> None:
        self._ask, self._page_port = ask, free_port()
        self._unseen: int | None = None
        flags = ["--api", "--listen-port", str(self._page_port), "--no-auto-launch", "--ban-eos-token"]
        flags += [f"--{name}={value}" for name, value in (ask.sampling | {"max-tokens": ask.tokens}).items()]
        self._server = PlimsollServer("page", setup, flags)
        with contextlib.closing(Database(Folders.locate(self._server.folder).database)) as database:
            import_into(ChatStore(database), json.dumps([{"title": _TITLE, "messages": ask.chat}]).encode())
        held.callback(self._server.stop)
        self._server.start()
        playwright = held.enter_context(sync_playwright())
        try:
            self._browser: Browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error as error:
            raise PeerFailed(f"Chromium did not start: {error.message}") from error

    def through_page(self) -> Reply:
        """The page is open only for this, so that it costs the API's turn nothing."""
        try:
            with self._browser.new_page() as page:
                page.goto(f"http://127.0.0.1:{self._page_port}")
                page.locator("#model-state[data-state=ready]").wait_for()
                page.click(f'.chat-title[title="{_TITLE}"]')
                page.locator("#transcript .turn").nth(min(len(self._ask.chat), 40) - 1).wait_for()
                page.wait_for_timeout(1000)  # for the rest of the page to be drawn
                shown = page.evaluate(_REGENERATE)
        except Error as error:
            raise PeerFailed(error.message) from error
        if shown.get("error") or not shown["first"]:
            raise PeerFailed(f"The page showed no reply. {shown.get('error') or ''}")
        self._unseen = sum(last - first + 1 for first, last in shown["unseen"])  # runs of ids
        record = dict(shown["record"])
        arrivals = [Arrival(shown["first"], ""), Arrival(shown["last"], shown["text"])]
        return Reply(shown["first"], arrivals, _count(record["Reply"]), _count(record["Prompt"]))

    def through_api(self) -> Reply:
        if self._unseen is None:
            self.through_page()
        return self._server.ask(replace(self._ask, chat=self._ask.chat[self._unseen : -1]))


def _count(words: str) -> int:
    return int(words.split()[0].replace(",", ""))
