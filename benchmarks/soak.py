"""Mixed page and API work, with cancels, changes of model, and children killed at random.

    python benchmarks/soak.py MODEL OTHER_MODEL [--minutes 30]

It fails if a request ends with neither a result nor a reason, if a stored message is lost, or if the app
holds more at the end than after its first round.
"""

import argparse
import contextlib
import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import psutil
from soak_harness.page import PATIENCE_SECONDS, QUESTIONS, Page, Refused, faults_in
from soak_harness.program import Holdings, Program

_ROUNDS = 6
_SLACK = Holdings(memory_mib=40, threads=4, handles=4, processes=1)
_REST_SECONDS = 15


def ask_the_api(program: Program, rng: random.Random) -> str:
    route = rng.choice(("chat/completions", "messages"))
    body = {
        "model": rng.choice(("", "", *program.models)),
        "messages": [{"role": "user", "content": rng.choice(QUESTIONS) * rng.choice((1, 1, 20))}],
        "max_tokens": rng.randint(1, 48),
        "stream": rng.random() < 0.7,
    }
    leaves_at = rng.randint(0, 8) if body["stream"] and rng.random() < 0.3 else None
    address = f"{program.api}/v1/{route}"
    with httpx2.stream("POST", address, json=body, timeout=PATIENCE_SECONDS, trust_env=False) as response:
        for number, line in enumerate(response.iter_lines()):
            if number == leaves_at:
                return "left"
            if not (line := line.removeprefix("data: ")).startswith("{"):
                continue
            event = json.loads(line)
            if error := event.get("error"):
                raise Refused(error["message"])
            endings = (event, event.get("delta", {}), *event.get("choices", ()))
            if any(each.get("finish_reason") or each.get("stop_reason") for each in endings):
                return "answered"
    raise EOFError("A reply of the API broke off without a reason.")


def make_trouble(program: Program, page: Page, rng: random.Random) -> str:
    time.sleep(rng.uniform(5, 20))
    if rng.random() < 0.5:
        page.call("load_model", name=rng.choice(program.models))
        return "model changed"
    with contextlib.suppress(psutil.NoSuchProcess, IndexError):
        rng.choice(program.children()).kill()
    return "child killed"


def keep_doing(name: str, work: Callable[[], str], until: float) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    while time.monotonic() < until:
        try:
            outcomes[f"{name}: {work()}"] += 1
        except Refused as reason:
            is_ours = not str(reason) or "Plimsoll failed with" in str(reason)
            outcomes[f"{'FAULT ' * is_ours}{name}: {str(reason).partition('.')[0][:90]}"] += 1
        except Exception as error:
            outcomes[f"FAULT {name}: {error!r}"] += 1
            time.sleep(1)
    return outcomes


def one_round(program: Program, sent: set[str], rng: random.Random, seconds: float) -> Counter[str]:
    until = time.monotonic() + seconds
    pages = [Page(program.page, sent, rng) for _ in range(3)]
    works: list[tuple[str, Callable[[], str]]] = [("page", page.take_a_turn) for page in pages[1:]]
    works += [("API", lambda: ask_the_api(program, rng))] * 2
    works += [("trouble", lambda: make_trouble(program, pages[0], rng))]
    with ThreadPoolExecutor(len(works)) as pool:
        outcomes = sum(pool.map(lambda work: keep_doing(work[0], work[1], until), works), Counter[str]())
    # Each round ends in the same state, so that what is held can be compared.
    for name in program.models:
        pages[0].call("unload_guest", name=name)
    pages[0].call("unload")
    pages[0].call("load_model", name=program.models[0])
    pages[0].take_a_turn()
    for page in pages:
        page.close()
    time.sleep(_REST_SECONDS)
    # The server's pool lets threads that have idled for ten seconds go only when it next has work.
    httpx2.get(f"{program.page}/batch/results", timeout=PATIENCE_SECONDS, trust_env=False)
    time.sleep(1)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs=2)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, sent, outcomes, held = random.Random(arguments.seed), set[str](), Counter[str](), []
    with tempfile.TemporaryDirectory() as data:
        program = Program(Path(data), arguments.models)
        program.launch()
        try:
            program.wait_until_listening()
            for _ in range(_ROUNDS):
                outcomes += one_round(program, sent, rng, 60 * arguments.minutes / _ROUNDS)
                held.append(program.holdings())
                print(held[-1], flush=True)
        finally:
            orphans = program.kill()
        faults = faults_in(program.data / "plimsoll.db", sent, may_be_writing=False)
        faults.update(orphans=len(orphans), tracebacks=(log := program.log.read_text()).count("Traceback"))
    for name, first, last, slack in zip(Holdings._fields, held[0], held[-1], _SLACK, strict=True):
        faults[f"growth in {name}"] = max(0, last - first - slack)
    outcomes += Counter({f"FAULT {name}": count for name, count in faults.items()})
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:6}  {outcome}")
    if faults["tracebacks"]:
        print(log[log.index("Traceback") :][:4000])
    return int(any(outcome.startswith("FAULT") for outcome in outcomes))


if __name__ == "__main__":
    raise SystemExit(main())
