"""What the app takes while nothing happens, with a model loaded, as a share of one core.

PYTHONPATH=modules python benchmarks/idle_page.py MODEL.gguf
"""

import argparse
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path

from soak_harness.page import Page
from soak_harness.program import Program

SETTLING_SECONDS = 15
SECONDS = 30


def share_of_a_core(program: Program) -> float:
    time.sleep(SETTLING_SECONDS)
    before = sum(program.app.cpu_times()[:2])
    time.sleep(SECONDS)
    return (sum(program.app.cpu_times()[:2]) - before) / SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    model = parser.parse_args().model
    with tempfile.TemporaryDirectory() as data:
        program = Program(Path(data), [model])
        program.launch()
        try:
            program.wait_until_listening()
            alone = share_of_a_core(program)
            with closing(Page(program.page, set(), random.Random(0))):
                watched = share_of_a_core(program)
        finally:
            program.kill()
    print(f"No page: {alone:.1%}. One page open: {watched:.1%}, or {watched / alone:.1f} times that.")


if __name__ == "__main__":
    main()
