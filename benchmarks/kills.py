"""Kills the app at random moments, and checks its database after each.

    python benchmarks/kills.py MODEL [--kills 200]

A fifth of the kills come during the start, and the rest while three pages send messages.
"""

import argparse
import contextlib
import random
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from soak_harness.page import Page, Refused, faults_in
from soak_harness.program import Program
from websockets.exceptions import WebSocketException


def chat_until_it_dies(address: str, sent: set[str], rng: random.Random) -> None:
    with (
        contextlib.suppress(OSError, WebSocketException),
        contextlib.closing(Page(address, sent, rng)) as page,
    ):
        while True:
            with contextlib.suppress(Refused):
                page.take_a_turn()


def kill_once(program: Program, sent: set[str], rng: random.Random, at_work: bool) -> Counter[str]:
    program.launch()
    pages = []
    if at_work:
        program.wait_until_listening()
        pages = [
            threading.Thread(target=chat_until_it_dies, args=(program.page, sent, rng)) for _ in range(3)
        ]
    for page in pages:
        page.start()
    time.sleep(rng.uniform(0, 3))
    if not program.is_running:
        raise SystemExit(f"It ended by itself:\n{program.log.read_text()}")
    faults = Counter(orphans=len(program.kill()))
    for page in pages:
        page.join()
    database = program.data / "plimsoll.db"
    return faults + (faults_in(database, sent, may_be_writing=True) if database.exists() else Counter())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, sent, faults = random.Random(arguments.seed), set[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as data:
        program = Program(Path(data), [arguments.model])
        for number in range(arguments.kills):
            faults += kill_once(program, sent, rng, at_work=bool(number % 5))
        program.launch()  # which must give each reply that was cut off its reason
        program.wait_until_listening()
        program.kill()
        faults += faults_in(program.data / "plimsoll.db", sent, may_be_writing=False)
    print(f"{arguments.kills} kills, {len(sent)} messages stored, faults: {dict(faults) or 'none'}")
    return int(bool(faults))


if __name__ == "__main__":
    raise SystemExit(main())
