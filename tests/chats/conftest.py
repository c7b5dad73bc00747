import contextlib
import queue
import threading
import time
from functools import partial
from pathlib import Path

import pytest

from plimsoll.characters.library import Library
from plimsoll.chats.database import Database
from plimsoll.chats.generation import Generation
from plimsoll.chats.service import Chats
from plimsoll.chats.turn import plan_turn
from plimsoll.core.errors import Cancelled
from plimsoll.core.events import Done, Text, Usage
from plimsoll.core.model import ModelFacts
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.engine.backend import BackendStatus, LoadedModel
from plimsoll.engine.job import Job
from plimsoll.options.load import LoadOptions
from plimsoll.options.parameters import Sampling
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.renderer import Renderer


class PuppetBackend:
    """A back end whose every event the test sends, for moments that a real model cannot be held in."""

    def __init__(self):
        self.ready = threading.Event()
        self.ready.set()
        self.stage = None
        self.requests = []
        self._jobs = queue.SimpleQueue()
        template = "{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}"
        facts = ModelFacts("puppet", Path("puppet.gguf"), "gguf")
        self.model = LoadedModel(facts, "", "", LoadOptions(n_ctx=400), "CPU", TokenizerInfo(template), ())

    def status(self):
        return BackendStatus("puppet", "ready" if self.ready.is_set() else "loading", self.stage)

    def wait_until_ready(self, cancel):
        while not self.ready.wait(0.005):
            if cancel.is_set():
                raise Cancelled("Stopped.")
        return self.model

    def encode(self, prompt):
        return list(prompt.text.encode())

    def submit(self, request):
        job = Job()
        job.when_cancelled(lambda: self.on_cancel(job))
        self.requests.append(request)
        self._jobs.put(job)
        return job

    def on_cancel(self, job):
        job.emit(Done("cancelled", Usage(), seed=1))

    def next_job(self):
        return self._jobs.get(timeout=30)

    def answer(self, text):
        job = self.next_job()
        job.emit(Text(text))
        job.emit(Done("end", Usage(), seed=1))


@pytest.fixture
def backend():
    return PuppetBackend()


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(Database(tmp_path / "plimsoll.db")) as database:
        yield database


@pytest.fixture
def disk_full(database):
    """Inside it, the file cannot grow."""

    def limit(pages):
        with database.reading() as connection:
            connection.execute(f"PRAGMA max_page_count = {pages}")

    @contextlib.contextmanager
    def full():
        limit(1)  # SQLite takes this to mean its present size
        yield
        limit(2**30)

    return full


@pytest.fixture
def before_its_last_save(monkeypatch):
    """Gives a job its last event. Inside it, the reply has taken that in and is not yet stored."""

    @contextlib.contextmanager
    def held(job, ending):
        arrived, go_on, end = threading.Event(), threading.Event(), Generation._end
        monkeypatch.setattr(Generation, "_end", lambda *args: (arrived.set(), go_on.wait(), end(*args)))
        job.emit(ending)
        try:
            assert arrived.wait(120)
            yield
        finally:
            go_on.set()

    return held


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline, "It never happened."
            time.sleep(0.005)
        return result

    return wait


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    with contextlib.closing(Renderer()) as renderer:
        yield partial(plan_turn, renderer=renderer, library=Library(tmp_path_factory.mktemp("data")))


@pytest.fixture
def chats(database, backend, planner):
    sampling = Sampling(SamplingOptions(stop=("END",)), "Calm")
    with contextlib.closing(Chats(database, lambda: backend, planner, lambda model: sampling)) as chats:
        yield chats


@pytest.fixture
def ended(chats, until):
    """Waits for a chat's reply to end, and returns it."""

    def wait(chat_id):
        until(lambda: chats.live(chat_id) is None)
        return chats.messages(chat_id)[-1]

    return wait


@pytest.fixture
def midway(chats, backend, until):
    """A chat, and the job of its half-written reply."""
    chat_id = chats.send(None, "Hi")
    job = backend.next_job()
    job.emit(Text("So far"))
    until(lambda: chats.live(chat_id).content)
    return chat_id, job
