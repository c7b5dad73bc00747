import os
import shutil
import stat
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.core.units import GIB
from plimsoll.worker.disk.entry import Entry, file_size
from plimsoll.worker.disk.folder import API, ENTRY, StateFolder
from plimsoll.worker.disk.store import Store
from plimsoll.worker.disk.tier import DiskTier, Policy
from tests.support.in_process import Runner
from tests.support.waiting import wait_for
from tests.worker.toy_model import ToyModel

SMALL = Policy(shortest=8, least_gain=2, new_part=1 / 4, quiet_seconds=0)
BRIEF = {"max_new_tokens": 3, "ban_eos_token": True}
LONG = [2, 3, 4] * 10


class Worker(Runner):
    """A new one on the same folder is a restart."""

    def __init__(self, folder, identity="toy", policy=SMALL, ram=(GIB, GIB), window=None, **options):
        super().__init__(ToyModel(**options))
        self.store = Store(folder, identity)
        self.tier = DiskTier(self.scheduler.cache, self.store, 1, window, policy, lambda: ram)

    def idle(self):
        self.tier.use_idle_time(lambda seconds: False)
        self.store.finish_writing()

    def reused(self, prompt, owner):
        reply = self.run(prompt, owner=owner, **BRIEF)
        assert reply.tokens == Runner(ToyModel(n_ctx=256)).run(prompt, **BRIEF).tokens
        assert not self.model.broken_promises
        return reply.done.usage.cached_tokens


def make_folder(path, limit=GIB):
    folder = StateFolder(path / "cache", free_margin=0)
    folder.set_limit(limit)
    return folder


@pytest.fixture
def folder(tmp_path):
    return make_folder(tmp_path)


def save(folder, prompt, name="chat", **options):
    worker, owner = Worker(folder, **options), folder.admit(name)
    worker.run(prompt, owner=owner, **BRIEF)
    worker.idle()
    return owner


def entries(folder):
    return [Entry.read(file.path, "toy") for file in folder.files() if file.path.suffix == ENTRY]


# Each name has a token of its own, so that an entry shows whose text it holds.
MARKS = {"a": 4, "b": 5, API: 6, None: 7}
LIMIT = 900
prompts = st.tuples(st.sampled_from(list(MARKS)), st.integers(0, 24), st.integers(0, 24), st.integers(1, 6))
chores = st.sampled_from(["idle", "idle", "restart", "restart", "crash", "drop", "open", "delete", "damage"])


@settings(max_examples=60)
@given(
    st.lists(prompts | chores | st.integers(1, 12), min_size=8, max_size=30), st.booleans(), st.integers(1, 4)
)
def test_whatever_happens_replies_are_the_same_and_nothing_strays(actions, always_rewinds, n_seq):
    with tempfile.TemporaryDirectory() as path:
        folder, deleted = make_folder(Path(path), LIMIT), set()
        options = {"always_rewinds": always_rewinds, "n_seq": n_seq, "n_batch": 16}
        worker, started, marks = Worker(folder, **options), [], {}
        for action in [*actions, "restart"]:
            match action:
                case (name, common, own, length):
                    prompt = [2] * common + [MARKS[name]] * own + [3]
                    request = {"prompt": prompt, "max_new_tokens": length, "ban_eos_token": True}
                    owner = folder.admit(name) if name else None
                    marks[owner] = MARKS[name]
                    started.append((request, worker.add(owner=owner, **request)))
                case int():
                    worker.step(action)
                case "idle" | "open":
                    worker.finish()
                    worker.tier.wanted = folder.find("b") if action == "open" else None
                    worker.idle()
                case "restart" | "crash":
                    if action == "restart":
                        worker.tier.flush()
                    worker.finish()
                    worker.store.abandon_writing()
                    worker.store.finish_writing()
                    assert not worker.model.broken_promises
                    worker = Worker(folder, **options)
                case "drop":
                    worker.scheduler.drop_caches()
                case "delete":
                    deleted.add(folder.find("a"))
                    folder.remove("a")
                case "damage" if found := entries(folder):
                    flip(found[0].path, -5)
            worker.store.finish_writing() if action == "idle" else worker.store.pause()
            assert folder.used() <= LIMIT
            for entry in entries(folder):
                assert entry.owner not in deleted
                prompt = entry.tokens.tolist()
                prompt = prompt[: prompt.index(3)] if 3 in prompt else prompt
                assert set(prompt) <= {2, marks[entry.owner]}
        for request, reply in started:
            assert reply.tokens == Runner(ToyModel()).run(**request).tokens


def flip(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)


def test_a_restart_finds_a_prompt_whoever_sent_it_but_not_for_another_model(folder):
    owner = save(folder, LONG)
    assert Worker(folder).reused([*LONG, 9], owner) == len(LONG)
    assert Worker(folder).reused([*LONG[:20], 9], folder.admit(API)) == 20
    assert Worker(folder, identity="other").reused(LONG, owner) == 0
    assert Worker(folder, n_ctx=24).reused(LONG[:12], owner) == 0  # the entry does not fit
    (file,) = folder.files()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.path, file.path.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("damage", [0, 9, 20, 40, -10, -1, "cut", "empty", "renamed", "refused"])
def test_a_damaged_entry_is_ignored_and_replaced(folder, damage):
    owner = save(folder, LONG, identity="other" if damage == "renamed" else "toy")
    path, worker = folder.files()[0].path, Worker(folder)
    if damage in ("cut", "empty"):
        os.truncate(path, 100 if damage == "cut" else 0)
    elif damage == "renamed":
        path.rename(path.with_name(path.name.replace("other", "toy")))
    elif damage == "refused":
        worker.model.adopt = lambda *arguments: 1 / 0
    else:
        flip(path, damage)
    assert worker.reused(LONG, owner) == 0
    assert not folder.files()
    worker.idle()
    assert Worker(folder).reused(LONG, owner) == len(LONG) - 1


def test_a_request_without_an_owner_neither_reads_nor_writes(folder):
    owner = save(folder, LONG)
    worker, before = Worker(folder), folder.files()
    assert worker.reused(LONG, None) == 0
    worker.run(LONG, owner=owner, **BRIEF)
    assert worker.reused(LONG + [9] * 20, None) == len(LONG)  # in the chat's slot
    worker.idle()
    worker.tier.flush()
    assert folder.files() == before


def test_an_entry_is_replaced_only_for_enough_new_tokens(folder):
    save(folder, LONG[:4])
    assert not folder.files()
    owner = save(folder, LONG)
    worker, first = Worker(folder), folder.files()[0].path
    worker.run([*LONG, 9, 9], owner=owner, **BRIEF)
    worker.idle()
    assert [file.path for file in folder.files()] == [first]
    worker.tier.flush()
    assert [len(entry.tokens) for entry in entries(folder)] == [len(LONG) + 4]
    save(folder, [5] * 20)
    assert [len(entry.tokens) for entry in entries(folder)] == [22]


def test_the_api_keeps_one_entry_for_each_conversation(folder):
    for prompt in (LONG, [5] * 20, LONG + [6] * 20):
        save(folder, prompt, API)
    assert sorted(len(entry.tokens) for entry in entries(folder)) == [22, 52]


def test_the_least_recently_used_go_when_the_limit_is_reached(folder):
    folder.set_limit(2 * file_size(32, 32))
    first, second = save(folder, [5] * 30, "first"), save(folder, [6] * 30, "second")
    for age, entry in enumerate(sorted(entries(folder), key=lambda entry: entry.owner == second)):
        os.utime(entry.path, (age, age))
    assert Worker(folder).reused([5] * 30, first)
    third = save(folder, [7] * 30, "third")
    assert {entry.owner for entry in entries(folder)} == {first, third}
    save(folder, [8] * 200, "larger than the limit", n_ctx=256)
    assert {entry.owner for entry in entries(folder)} == {first, third}


@pytest.mark.parametrize("n_seq", [1, 2])
def test_a_slot_is_saved_before_it_is_lost_but_written_only_once_the_model_is_idle(folder, n_seq):
    worker, owner = Worker(folder, n_seq=n_seq), folder.admit("chat")
    worker.run(LONG, owner=owner, **BRIEF)
    worker.run([5] * 55, **BRIEF)
    assert worker.store.writing and not folder.files()
    worker.idle()
    assert worker.reused(LONG, owner) == len(LONG) - 1


@pytest.mark.parametrize("moment", ["before the copy", "before the write", "during the write"])
def test_deleting_wins_over_a_pending_write(folder, moment):
    worker, owner = Worker(folder), folder.admit("chat")
    worker.run(LONG, owner=owner, **BRIEF)
    if moment == "during the write":
        interrupted = worker.store._interrupted
        worker.store._interrupted = lambda: interrupted() if folder.files() else False
    if moment != "before the copy":
        worker.tier.before_losing(worker.scheduler.cache.by_last_use()[0])
        assert worker.store.writing
    if moment == "during the write":
        wait_for(folder.files)
    folder.remove("chat")
    assert folder.admit("chat") != owner  # as after Undo
    worker.tier.flush()
    assert not folder.files()


def test_opening_a_chat_reads_it_ahead_unless_a_request_is_waiting(folder):
    owner = save(folder, LONG)
    worker = Worker(folder)
    worker.tier.wanted = owner
    worker.tier.use_idle_time(lambda seconds: True)
    assert not any(worker.model.sequences)
    worker.idle()
    folder.clear()
    assert worker.reused(LONG, owner) == len(LONG) - 1


@pytest.mark.parametrize("kind", [{"always_rewinds": False}, {"window": 8}])
def test_a_state_that_cannot_be_cut_back_is_saved_from_before_its_reply(folder, kind):
    owner = save(folder, LONG, **kind)
    (entry,) = entries(folder)
    assert 16 < len(entry.tokens) < len(LONG) - 4
    assert Worker(folder, **kind).reused([*LONG[:-4], 9, 9], owner) == len(entry.tokens)
    assert Worker(folder, **kind).reused([*LONG[:16], 9, 9], owner) == 0
    worker = Worker(folder, **kind)
    worker.tier.wanted = owner
    worker.idle()
    worker.tier.flush()
    assert [file.path for file in folder.files()] == [entry.path]


def test_no_copy_is_made_when_memory_or_the_disk_is_short(folder, tmp_path):
    save(folder, LONG, ram=(GIB, GIB // 20))
    save(StateFolder(folder.path, free_margin=shutil.disk_usage(tmp_path).total), LONG)
    worker = Worker(folder, policy=replace(SMALL, largest_in_passing=10), n_seq=1)
    worker.run(LONG, owner=folder.admit("chat"), **BRIEF)
    worker.run([5] * 20, **BRIEF)
    worker.tier.flush()
    assert not folder.files()


def test_a_write_that_fails_leaves_nothing_and_harms_no_reply(folder, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", full)
        owner = save(folder, LONG)
    assert not folder.files()
    assert Worker(folder).reused(LONG, owner) == 0
