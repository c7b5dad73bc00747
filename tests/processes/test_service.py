import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import plimsoll
from plimsoll.core.errors import PlimsollError
from plimsoll.processes.child import Child, ChildDied
from plimsoll.processes.service import Service
from tests.support.waiting import wait_for


def module_service(name):
    return closing(Service("importlib:import_module", name, role="The helper"))


def test_an_error_crosses_as_plain_words_and_the_process_goes_on():
    with module_service("os") as service:
        pid = service.call("getpid")
        with pytest.raises(PlimsollError, match=r"^FileNotFoundError: .*no-such-folder"):
            service.call("chdir", "no-such-folder")
        assert service.call("getpid") == pid != os.getpid()


def test_a_crash_gives_signal_and_last_words_and_the_next_call_starts_afresh():
    with module_service("os") as service:
        service.call("write", 2, b"bad \xff things\n")
        with pytest.raises(ChildDied, match=r"The helper was ended by SIGABRT .* last words: bad . things"):
            service.call("abort")
        assert service.call("getppid") == os.getpid()


def test_a_child_that_ends_itself_runs_no_destructor_that_could_abort():
    script = "import atexit, os; atexit.register(os.abort); raise SystemExit('No memory.')"
    with module_service("builtins") as service, pytest.raises(ChildDied) as death:
        service.call("exec", script)
    assert str(death.value) == "The helper exited with status 1. Its last words: No memory."


def test_cuda_counts_cards_as_the_plan_does(monkeypatch):
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    with module_service("os") as service:
        assert service.call("getenv", "CUDA_DEVICE_ORDER") == "PCI_BUS_ID"


def test_a_call_that_takes_too_long_is_ended_and_its_answer_never_arrives():
    with module_service("time") as service:
        with pytest.raises(TimeoutError):
            service.call("sleep", 3600, timeout=0.1)
        assert service.call("strftime", "ok") == "ok"


def test_of_a_traceback_only_the_exception_is_quoted():
    with closing(Child("no_such_module:run", "The helper")) as child, pytest.raises(ChildDied) as death:
        child.receive()
    assert str(death.value).endswith(
        "status 1. Its last words: ModuleNotFoundError: No module named 'no_such_module'"
    )


def test_a_busy_child_ends_when_its_parent_is_killed():
    script = (
        "from plimsoll.processes.service import Service\n"
        "service = Service('importlib:import_module', 'builtins', role='The helper')\n"
        "print(service.call('eval', '__import__(\"os\").getpid()'), flush=True)\n"
        "service.call('exec', 'while True: pass')\n"
    )
    root = Path(plimsoll.__file__).parents[1]
    with subprocess.Popen([sys.executable, "-c", script], cwd=root, stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        wait_for(lambda: child.cpu_times().user > 0.5)
        parent.kill()
    wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
