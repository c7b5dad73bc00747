"""How long the page takes to answer with no model, against a bare `import gradio`. The bar is 1.5.

python benchmarks/page_start.py [--rounds 5]
"""

import argparse
import http.client
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SERVER = Path(__file__).resolve().parents[1] / "server.py"
BAR = 1.5


def time_import() -> float:
    started = time.perf_counter()
    # It leaves at once, since the time that Python takes to shut down would flatter the ratio.
    subprocess.run([sys.executable, "-c", "import gradio, os; os._exit(0)"], check=True)
    return time.perf_counter() - started


def time_page() -> float:
    """From starting the program until it has sent the whole of the page's HTML."""
    with tempfile.TemporaryDirectory() as data:
        flags = ["--listen-port", "0", "--no-auto-launch", "--user-data-dir", data]
        started = time.perf_counter()
        with subprocess.Popen([sys.executable, SERVER, *flags], stderr=subprocess.PIPE, text=True) as server:
            try:
                fetch_page(read_port(server))
                return time.perf_counter() - started
            finally:
                server.terminate()


def read_port(server: "subprocess.Popen[str]") -> int:
    log = ""
    for line in server.stderr or ():
        if found := re.search(r"http://127\.0\.0\.1:(\d+)", line):
            return int(found[1])
        log += line
    raise SystemExit(f"The server ended without giving its address:\n{log}")


def fetch_page(port: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/")
    response = connection.getresponse()
    response.read()
    connection.close()
    if response.status != 200:
        raise SystemExit(f"The page answered {response.status}.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = max(1, parser.parse_args().rounds)
    time_page()  # fills the file cache and compiles the bytecode
    # In turns, so that a busy spell falls on both.
    pairs = [(time_import(), time_page()) for _ in range(rounds)]
    ratio = statistics.median(page / bare for bare, page in pairs)
    print(f"import gradio  {statistics.median(bare for bare, _ in pairs):.2f} s")
    print(f"page answers   {statistics.median(page for _, page in pairs):.2f} s")
    print(f"ratio          {ratio:.2f} (the median of {rounds} rounds; the bar is {BAR})")
    return 0 if ratio <= BAR else 1


if __name__ == "__main__":
    sys.exit(main())
