"""The Chat tab with 5,000 chats stored, in one of 1,000 messages, against a store with one exchange.

Times run in a browser, from the user's action to the frame that shows its result. The bar is twice the
empty store's. The browser's CPU while a reply streams is compared with a chat that just fills the window.

python benchmarks/many_chats.py MODEL.gguf [--rounds 15]
"""

import argparse
import contextlib
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
from page_start import SERVER, read_port
from playwright.sync_api import Browser, Page, sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "modules"))

from plimsoll.chats.archive import import_into
from plimsoll.chats.database import Database
from plimsoll.chats.store import ChatStore
from plimsoll.core.folders import Folders

TIME_BAR, CPU_BAR = 2.0, 1.25
STREAM_SECONDS = 4
WORDS = [
    "the",
    "a",
    "harbour",
    "tide",
    "ship",
    "cargo",
    "line",
    "of",
    "water",
    "keel",
    "mast",
    "and",
    "sail",
    "rope",
    "anchor",
    "is",
    "north",
    "wind",
    "deck",
]
# Runs `act`, and resolves when a frame has been drawn in which `isDone` holds.
TIMED = """() => new Promise((resolve) => {
    const $ = (selector) => document.querySelector(selector);
    const count = (selector) => document.querySelectorAll(selector).length;
    const last = $("#transcript")?.lastElementChild;
    const isNew = () => $("#transcript").lastElementChild !== last;
    const started = performance.now();
    const observer = new MutationObserver(() => {
        if (!(%s)) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - started)));
    });
    observer.observe($("#chat-tab"), { subtree: true, childList: true });
    %s;
})"""


def chat(title: str, length: int, rng: random.Random) -> dict[str, object]:
    def words(count: int) -> str:
        return " ".join(rng.choices(WORDS, k=count))

    def message(number: int) -> dict[str, str]:
        if number % 2 == 0:
            return {"role": "user", "content": f"What of the harbour, and {words(10)}?"}
        return {
            "role": "assistant",
            "content": f"{words(30)}.\n\n- **{words(2)}** {words(8)}\n- `{words(2)}`",
        }

    return {"title": title, "messages": [message(number) for number in range(length)]}


@contextlib.contextmanager
def opened(browser: Browser, model: str, stored: int, length: int) -> Iterator[Page]:
    rng = random.Random(0)
    chats = [chat(f"Chat {number}", 6, rng) for number in range(stored)]
    chats += [chat("Subject", length, rng), chat("Screenful", 8, rng)]
    with tempfile.TemporaryDirectory() as data:
        with contextlib.closing(Database(Folders.locate(Path(data)).database)) as database:
            import_into(ChatStore(database), json.dumps(chats).encode())
        flags = ["--listen-port", "0", "--no-auto-launch", "--user-data-dir", data, "--model", model]
        flags += ["--threads", "1", "--n-ctx", "2048", "--ban-eos-token", "--max-new-tokens", "1000"]
        with subprocess.Popen([sys.executable, SERVER, *flags], stderr=subprocess.PIPE, text=True) as server:
            try:
                page = browser.new_page()
                page.set_default_timeout(300_000)
                page.goto(f"http://127.0.0.1:{read_port(server)}")
                page.locator("#model-state[data-state=ready]").wait_for()
                yield page
                page.close()
            finally:
                server.terminate()


def timed(page: Page, act: str, is_done: str) -> float:
    page.wait_for_timeout(300)
    return float(page.evaluate(TIMED % (is_done, act)))


def load(page: Page) -> float:
    show(page, "Subject")
    started = time.perf_counter()
    page.reload()
    page.locator("#transcript .turn").last.wait_for()
    return (time.perf_counter() - started) * 1000


def show(page: Page, title: str) -> float:
    page.click("#new-chat")
    page.wait_for_selector("#transcript:empty", state="attached")
    return timed(page, f"""$('.chat-title[title="{title}"]').click()""", 'count("#transcript .turn")')


def search(page: Page) -> float:
    """For a word that is in every chat, which is the worst case."""
    typing = '$("#search-chats").value = "harbour"; $("#search-chats").dispatchEvent(new Event("input"))'
    taken = timed(page, typing, 'count(".excerpt")')
    page.fill("#search-chats", "")
    return taken


def send(page: Page, until: str = "isNew()") -> float:
    page.fill("#message", "Tell me more.")
    return timed(page, '$("#send").click()', until)


def take_back(page: Page) -> None:
    """Stops the reply and deletes the exchange, so that the chat keeps its length."""
    page.click("#stop")
    page.locator("#send").wait_for()
    for _ in range(2):
        last = page.locator("#transcript .turn").last.element_handle()
        page.locator("#transcript .turn").last.get_by_role("button", name="More").click()
        page.get_by_role("menuitem", name="Delete").click()
        last.wait_for_element_state("hidden")
        page.locator(".toast").get_by_role("button", name="Dismiss").click()


def time_sending(page: Page, until: str = "isNew()") -> float:
    taken = send(page, until)
    take_back(page)
    return taken


FIRST_WORD = 'isNew() && count(".turn:last-child .content > *")'


def browser_cpu(page: Page, title: str) -> float:
    """In milliseconds for each update of the reply, since a longer prompt slows the model."""

    def used() -> float:
        processes = [each for each in psutil.Process().children(recursive=True) if "chrom" in each.name()]
        return sum(sum(each.cpu_times()[:2]) for each in processes)

    show(page, title)
    send(page, FIRST_WORD)
    page.evaluate("""() => {
        window.updates = 0;
        const reply = document.querySelector(".turn:last-child .content");
        new MutationObserver(() => window.updates++).observe(reply, { childList: true });
    }""")
    before = used()
    time.sleep(STREAM_SECONDS)
    cost = (used() - before) * 1000 / int(page.evaluate("updates"))
    take_back(page)
    return cost


def compare(name: str, base: Callable[[], float], big: Callable[[], float], rounds: int, bar: float) -> bool:
    pairs = [(base(), big()) for _ in range(rounds + 1)][1:]  # in turns, after one to warm up
    small, large = (float(statistics.median(each)) for each in zip(*pairs, strict=True))
    print(f"{name:<34}{small:>9.1f}{large:>9.1f}{large / small:>8.2f}{bar:>6}", flush=True)
    return bool(large / small <= bar)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    rounds, few = arguments.rounds, max(1, arguments.rounds // 5)
    with sync_playwright() as playwright, contextlib.ExitStack() as stack:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        empty = stack.enter_context(opened(browser, arguments.model, 0, 2))
        full = stack.enter_context(opened(browser, arguments.model, 5000, 1000))

        def both(name: str, measure: Callable[[Page], float], count: int) -> bool:
            return compare(name, lambda: measure(empty), lambda: measure(full), count, TIME_BAR)

        print(f"{'Milliseconds':<34}{'empty':>9}{'full':>9}{'ratio':>8}{'bar':>6}")
        met = [
            both("Load the page", load, few),
            both("Open the chat", lambda page: show(page, "Subject"), rounds),
            both("Search", search, rounds),
            both("Send, to the first word", lambda page: time_sending(page, FIRST_WORD), rounds),
            both("Send, to the message on show", time_sending, rounds),
        ]
        short, long = (lambda: browser_cpu(empty, "Screenful")), (lambda: browser_cpu(full, "Subject"))
        met.append(compare("Browser CPU for each update", short, long, few, CPU_BAR))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
