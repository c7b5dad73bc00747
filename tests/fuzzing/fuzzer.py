"""Gives a parser damaged input, under caps on processor time and memory. It may refuse, in plain words.

For a longer run than the tests': PYTHONPATH=modules python -m tests.fuzzing.fuzzer PARSER SAMPLES ROUNDS SEED
"""

import contextlib
import random
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import psutil

from plimsoll.core.errors import PlimsollError
from tests.fuzzing.mutations import damaged, with_another_value
from tests.fuzzing.parsers import PARSERS

MOST_SECONDS = 10  # for an input; of the processor, so a busy computer does not fail it
MOST_BYTES = 512 * 2**20


class Overran(BaseException):
    pass


def overran(*_):
    raise Overran


@contextlib.contextmanager
def processor_cap():
    earlier = signal.signal(signal.SIGPROF, overran)
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)


def faults(parse, examples, rounds, chance):
    """One account for each place that failed."""
    found = {}
    for _ in range(rounds):
        content = chance.choice([damaged, with_another_value])(chance.choice(examples), chance)
        try:
            with processor_cap(), contextlib.suppress(PlimsollError):
                parse(content)
        except (Exception, Overran) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            account = f"{len(content):,} bytes: {content[:300]!r}\n{traceback.format_exc(-5)}"
            found.setdefault((place.filename, place.lineno), account)
    return list(found.values())


def main(name, samples, rounds, seed):
    with tempfile.TemporaryDirectory() as folder, PARSERS[name](Path(samples), Path(folder)) as prepared:
        parse, examples = prepared
        for example in examples:
            parse(example)
        with contextlib.suppress(ValueError):  # macOS has no such cap
            resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MOST_BYTES, -1))
        return "\n".join(faults(parse, examples, int(rounds), random.Random(seed))) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
