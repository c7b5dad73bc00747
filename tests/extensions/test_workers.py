"""Extensions' own kinds of model, in workers under the memory plan."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from plimsoll.app import App
from plimsoll.core.units import GIB, MIB
from plimsoll.engine.protection import describe_worker
from plimsoll.extension import Problem, Worker
from plimsoll.options.load import LoadOptions
from plimsoll.web.live import views
from tests.support.extensions import write_extension
from tests.support.waiting import wait_for

SOUND = """
    import os, time
    from pathlib import Path
    import numpy as np
    from plimsoll.extension import Problem

    class Amplifier:
        def __init__(self, settings):
            self.gain = settings["gain"]

        def amplify(self, sound):
            return {"samples": np.frombuffer(sound, np.int16) * self.gain}

        def peak(self, samples):
            return samples.max(), samples.tobytes()

        def pid(self):
            return os.getpid()

        def hold(self, sign):
            Path(sign).touch()
            time.sleep(600)

        def fail(self, how):
            if how == "crash":
                os.abort()
            if how == "cancel":
                raise __import__("asyncio").CancelledError
            if how == "problem":
                raise Problem("That is no sound.")
            return self if how == "object" else 1 / 0
"""
AMPLIFIER = Worker("Amplifier", "sound:Amplifier", 30 * MIB, {"gain": 2})


@pytest.fixture
def app(folders):
    write_extension(folders.data, "speech", "", sound=SOUND)
    with closing(App(folders, LoadOptions(memory_budget="250MiB"))) as app:
        app.start_extensions(["speech"])
        yield app


@pytest.fixture
def handle(app):
    return app.extensions.named("speech").handle


def loaded(app):
    return [status.name for status in app.engine.all_statuses()]


def test_it_loads_on_first_use_and_shows_as_a_model(app, handle):
    assert loaded(app) == []
    sound = np.array([1, -3], np.int16).tobytes()
    samples = handle.call(AMPLIFIER, "amplify", sound)["samples"]
    assert samples.tolist() == [2, -6]
    assert handle.call(AMPLIFIER, "peak", samples) == (2, samples.tobytes())
    assert describe_worker(app.engine).pid == handle.call(AMPLIFIER, "pid")
    [guest] = views.engine(app)["guests"]
    assert (guest["name"], guest["figures"]) == ("Amplifier", ["For speech", "Up to 100 MiB"])
    assert "Amplifier" not in [listing.name for listing in app.models.listing()]

    louder = replace(AMPLIFIER, settings={"gain": 5})
    assert handle.call(louder, "amplify", sound)["samples"].tolist() == [5, -15]
    assert loaded(app) == ["Amplifier"]


def test_one_that_does_not_fit_is_refused_and_an_idle_one_makes_way(app, handle):
    for name in "AB":
        handle.call(replace(AMPLIFIER, name=name), "pid")
    with pytest.raises(Problem, match=r"Huge does not fit: it needs 2.1 GiB, and 250 MiB can be had"):
        handle.call(replace(AMPLIFIER, name="Huge", memory=2 * GIB), "pid")
    assert loaded(app) == ["A", "B"]
    handle.call(replace(AMPLIFIER, name="C"), "pid")
    assert loaded(app) == ["B", "C"]


def test_a_failure_ends_only_that_call(app, handle):
    pid = handle.call(AMPLIFIER, "pid")
    for arguments, words in [
        (["fail", "problem"], r"^That is no sound\.$"),
        (
            ["fail", "bug"],
            r"Amplifier of the extension speech failed in fail. ZeroDivisionError.*sound.py, line",
        ),
        (["fail", "cancel"], "Amplifier of the extension speech failed in fail. CancelledError"),
        (["fail", "object"], "The result of fail cannot hold the type Amplifier"),
        (["peak", Path()], "arguments of peak.*PosixPath"),
        (["sing"], "Amplifier has no method sing"),
    ]:
        with pytest.raises(Problem, match=words):
            handle.call(AMPLIFIER, *arguments)
    assert handle.call(AMPLIFIER, "pid") == pid
    with pytest.raises(Problem, match="Amplifier's process was ended by SIGABRT"):
        handle.call(AMPLIFIER, "fail", "crash")
    assert handle.call(AMPLIFIER, "pid") != pid
    assert app.extensions.named("speech").is_running


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"settings": {}}, "failed while loading. KeyError: 'gain'"),
        ({"target": "absent:Model"}, "No module named 'absent'.*pip install"),
        ({"target": "sound"}, "module:name"),
        ({"memory": -1}, "must be a whole number"),
        ({"idle_minutes": -1}, "must be a number from 0"),
        ({"settings": {"gain": b"2"}}, "not JSON"),
    ],
)
def test_one_that_cannot_load_says_why_and_leaves_nothing(app, handle, changes, words):
    with pytest.raises(Problem, match=words):
        handle.call(replace(AMPLIFIER, **changes), "pid")
    assert loaded(app) == []


def test_switching_off_ends_it_even_during_a_call(app, handle, tmp_path):
    pid = handle.call(AMPLIFIER, "pid")
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(handle.call, AMPLIFIER, "hold", str(tmp_path / "begun"))
        wait_for((tmp_path / "begun").exists)
        app.extensions.switch("speech", False)
        with pytest.raises(Problem, match="Amplifier was unloaded"):
            call.result()
    assert not psutil.pid_exists(pid)
    with pytest.raises(Problem, match="speech is switched off"):
        handle.call(AMPLIFIER, "pid")
    assert loaded(app) == []


def test_it_may_name_an_idle_time_of_its_own(app, handle):
    handle.call(replace(AMPLIFIER, name="Staying"), "pid")
    pid = handle.call(replace(AMPLIFIER, idle_minutes=0.001), "pid")
    wait_for(lambda: not psutil.pid_exists(pid) and loaded(app) == ["Staying"])


def test_it_leaves_when_idle_and_comes_back(folders):
    write_extension(folders.data, "speech", "", sound=SOUND)
    with closing(App(folders, idle_minutes=0.001)) as app:
        app.start_extensions(["speech"])
        handle = app.extensions.named("speech").handle
        pid = handle.call(AMPLIFIER, "pid")
        wait_for(lambda: not psutil.pid_exists(pid))
        assert handle.call(AMPLIFIER, "pid") != pid
