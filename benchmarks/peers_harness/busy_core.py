"""A process that takes half of one core, as a browser might."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

# It works for 5 ms of its own CPU time, then rests for 5 ms, until its standard input closes.
_PROGRAM = """
import select, sys, time
print(flush=True)
while not select.select([sys.stdin], [], [], 0.005)[0]:
    until = time.process_time() + 0.005
    while time.process_time() < until:
        pass
"""


@contextlib.contextmanager
def half_a_core_taken() -> Iterator[None]:
    command = [sys.executable, "-I", "-S", "-c", _PROGRAM]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        yield
