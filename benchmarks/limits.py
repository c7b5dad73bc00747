"""Each kind of input at its usual size, at ten times that, and over its limit, through the running program.

    python benchmarks/limits.py TINY_MODEL.gguf [--only WORD ...]

The model's own work is counted too, so take one that does next to none, such as the tests' llama.gguf.
"""

import argparse
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx2
from limits_harness.kinds import Kind, of_the_api, of_the_page
from limits_harness.meters import Meters
from limits_harness.user import User
from soak_harness.page import Refused
from soak_harness.program import Program

from plimsoll.core.units import MIB

_USUAL_ROUNDS = 4  # the system counts processor time in steps of 10 ms
_REFUSALS = 2
_LEAST_GROWTH = 5 * MIB  # about so much fits into what the allocators already hold
_HEADINGS = (
    "Input",
    "Usual size",
    "CPU, s",
    "Tenfold: CPU ratio",
    "Memory, MiB",
    "Memory ratio",
    "Refusing: CPU ratio",
    "Longest wait, ms",
)


def measure(kind: Kind, meters: Meters) -> list[str]:
    kind.give(kind.make(kind.usual))  # pays for the imports
    usual = [kind.make(kind.usual) for _ in range(_USUAL_ROUNDS)]
    small = [meters.cost(partial(kind.give, each)) for each in usual]
    cpu = max(sum(each.cpu_seconds for each in small), 0.01) / len(small)
    memory = max(each.peak_growth for each in small)
    first, second = kind.make(10 * kind.usual), kind.make(10 * kind.usual)
    large = meters.cost(lambda: kind.give(first))
    wait, refusing = meters.longest_wait(lambda: kind.give(second)), ""
    if kind.too_much:
        too_much = kind.too_much()
        with kind.while_refusing():
            wait = max(wait, meters.longest_wait(lambda: refuse(kind, too_much)))
            refusals = [meters.cost(partial(refuse, kind, too_much)) for _ in range(_REFUSALS)]
        refusing = f"{sum(each.cpu_seconds for each in refusals) / _REFUSALS / cpu:.2f}"
    return [
        kind.name,
        f"{kind.usual:,} {kind.unit}",
        f"{cpu:.2f}",
        f"{large.cpu_seconds / cpu:.1f}",
        f"{memory / MIB:.0f} to {large.peak_growth / MIB:.0f}",
        f"{large.peak_growth / max(memory, _LEAST_GROWTH):.1f}",
        refusing,
        f"{wait * 1000:,.0f}",
    ]


def refuse(kind: Kind, too_much: object) -> None:
    try:
        kind.give(too_much)
    except Refused:
        return
    raise SystemExit(f"{kind.name}: what is over the limit was accepted.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="Words in the names of the rows to measure.")
    arguments = parser.parse_args()
    # Or glibc keeps what one input freed, and the next seems to need nothing.
    os.environ |= {"MALLOC_MMAP_THRESHOLD_": str(MIB), "MALLOC_TRIM_THRESHOLD_": str(MIB)}
    with tempfile.TemporaryDirectory() as data:
        program, failed = Program(Path(data), [arguments.model]), False
        program.launch("--n-ctx", "2048", "--max-new-tokens", "1")
        try:
            program.wait_until_listening()
            while httpx2.get(f"{program.page}/health", timeout=60, trust_env=False).is_error:
                time.sleep(0.1)
            user, meters = User(program), Meters(program)
            user.page.take_a_turn()
            meters.wait_until_idle()
            print(f"| {' | '.join(_HEADINGS)} |\n{'|---' * len(_HEADINGS)}|")
            for kind in (*of_the_page(user), *of_the_api(user)):
                if any(word.lower() in kind.name.lower() for word in arguments.only):
                    try:
                        print(f"| {' | '.join(measure(kind, meters))} |", flush=True)
                    except Refused as reason:
                        failed = True
                        print(f"{kind.name} was refused below its limit: {reason}", file=sys.stderr)
        finally:
            program.kill()
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
