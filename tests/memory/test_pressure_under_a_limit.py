"""The real app under a real memory limit: a control group inside this process's own, for it alone."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from plimsoll.core.units import GIB
from plimsoll.memory.control_groups import own_memory_groups
from plimsoll.memory.hardware import read_ram
from tests.support.waiting import wait_for

ROOT = Path(__file__).resolve().parents[2]
LIMIT = GIB
FILES = {
    1: ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", LIMIT, "memory.oom_control"),
    2: ("memory.max", "memory.swap.max", 0, "memory.events"),
}


@pytest.fixture
def limited(tmp_path, smollm_gguf):
    """Runs a scenario to its end in the group, and gives what it printed and the number of kills."""
    if not (groups := own_memory_groups()) or read_ram()[1] < 3 * LIMIT:
        pytest.skip("needs Linux's memory controller, and 3 GiB available")
    folder = groups[0].folder / f"plimsoll-test-{os.getpid()}"
    memory, swap, no_swap, events = FILES[groups[0].version]
    with contextlib.ExitStack() as cleanup:
        try:
            if str(os.getpid()) not in (groups[0].folder / "cgroup.procs").read_text().split():
                pytest.skip("this process's own control group has no memory controller")
            folder.mkdir()
            cleanup.callback(folder.rmdir)
            (folder / memory).write_text(str(LIMIT))
            (folder / swap).write_text(str(no_swap))
        except OSError as error:
            pytest.skip(f"cannot make a control group with a memory limit: {error}")
        cleanup.callback(wait_for, lambda: not (folder / "cgroup.procs").read_text(), "its processes to end")

        def run(scenario):
            joining = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', folder / "cgroup.procs"]
            program = [sys.executable, "-m", "tests.support.under_a_limit", scenario, tmp_path, smollm_gguf]
            ended = subprocess.run(
                [*joining, *program, folder / memory],
                capture_output=True,
                text=True,
                cwd=ROOT,
                env=os.environ | {"PYTHONPATH": str(ROOT / "modules")},
                timeout=300,
            )
            assert ended.returncode == 0, ended.stderr
            return ended.stdout, int(re.search(r"^oom_kill (\d+)", (folder / events).read_text(), re.M)[1])

        yield run


def test_too_much_is_refused_and_when_forced_is_stopped_before_the_kernel_kills_it(limited):
    told, kills = limited("overfill")
    assert "does not fit" in told
    assert re.search(r"stopped loading SmolLM2.* of memory was left", told), told
    assert kills == 0


def test_weights_that_no_longer_fit_are_seen_to_be_read_again(limited):
    told, kills = limited("squeeze")
    assert "Paging" in told and "The weights are being read from disk again and again" in told
    assert kills == 0
