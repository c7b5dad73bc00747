"""How long the memory bar takes to follow the context slider, in a browser. The target is 100 ms.

python benchmarks/plan_slider.py MODEL.gguf
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from page_start import SERVER, read_port
from playwright.sync_api import sync_playwright

MOVES = 40
FRAME_MS = 1000 / 60
MOVE_AND_TIME = """(slider, value) => new Promise((resolve) => {
    const started = performance.now();
    const changed = new MutationObserver(() => {
        changed.disconnect();
        requestAnimationFrame(() => resolve(performance.now() - started));
    });
    const pools = document.querySelector("#pools");
    changed.observe(pools, { subtree: true, childList: true, characterData: true });
    slider.value = value;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
})"""


def time_moves(port: int) -> list[float]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://127.0.0.1:{port}")
        page.get_by_role("tab", name="Model").click()
        page.locator(".model", has_text="subject.gguf").click()
        page.locator(".legend").wait_for()
        page.wait_for_timeout(10_000)  # until the loaders have been probed
        slider = page.get_by_label("range slider for Context length")
        times = []
        for move in range(MOVES):
            times.append(slider.evaluate(MOVE_AND_TIME, 1024 + 512 * (move % 14)))
            page.wait_for_timeout(150)
        return times


def main(model: str) -> None:
    with tempfile.TemporaryDirectory() as data:
        (Path(data) / "models").mkdir()
        (Path(data) / "models" / "subject.gguf").symlink_to(Path(model).resolve())
        flags = ["--listen-port", "0", "--no-auto-launch", "--user-data-dir", data, "--memory-budget", "2GiB"]
        with subprocess.Popen([sys.executable, SERVER, *flags], stderr=subprocess.PIPE, text=True) as server:
            try:
                times = time_moves(read_port(server))
            finally:
                server.terminate()
    median = statistics.median(times)
    print(f"From move to bar: {median:.0f} ms ({median / FRAME_MS:.1f} frames), at worst {max(times):.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
