"""Document readers that extensions add."""

import json
import os
from contextlib import closing

import httpx
import pytest

from plimsoll.app import Runtime
from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.documents.reading import apart, read_document
from tests.support.extensions import write_extension
from tests.support.server import plimsoll, serve

EXTENSION = """
    @hook
    def readers():
        return [Reader([".Rev"], "parsing:backwards", {"cut": "|"}), Reader([".pdf", ".t.x"], "parsing:odd")]
"""
PARSING = """
    import os, time
    from plimsoll.extension import Problem

    class Locked(Problem):
        pass

    def backwards(settings, name, data):
        for page in data.decode().split(settings["cut"]):
            yield page[::-1]

    def odd(settings, name, data):
        match data:
            case b"locked": raise Locked("It is locked")
            case b"crash": os.abort()
            case b"hang": time.sleep(600)
            case b"huge": return "a" * 20_000_001
            case b"blank": return []
            case b"bug": return 1 / 0
            case b"cancel": raise __import__("asyncio").CancelledError
            case b"numbers": return [1, 2]
        return f"{name}\\r\\nin {os.getpid()}\\0"
"""


@pytest.fixture
def runtime(folders):
    write_extension(folders.data, "odd", EXTENSION, parsing=PARSING)
    with closing(Runtime(folders)) as runtime:
        runtime.start_extensions(["odd"])
        yield runtime


def read(runtime, name, data):
    return read_document(name, data, None, Work(), runtime.readers)


def test_pages_keep_their_numbers_and_the_reader_leaves_with_its_extension(runtime):
    document = read(runtime, "notes.REV", b"eno||eerht")
    assert document.text == "one\n\nthree"
    assert document.pages(5, 10) == (3, 3)
    assert read(runtime, "notes.txt", b"eno").text == "eno"
    runtime.extensions.switch("odd", False)
    assert read(runtime, "notes.rev", b"eno").text == "eno"


def test_it_wins_over_our_own_reader_runs_apart_and_its_text_is_cleaned(runtime):
    name, place = read(runtime, "a.pdf", b"%PDF-1.7").text.split("\n")
    assert name == "a.pdf"
    assert int(place.removeprefix("in ").removesuffix("\ufffd")) != os.getpid()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"locked", "a.t.x: It is locked."),
        (b"crash", "SIGABRT"),
        (b"huge", "more than 20,000,000 characters"),
        (b"blank", "has no text"),
        (b"hang", "made no progress"),
    ],
)
def test_a_bad_file_is_only_an_error_for_that_file(runtime, monkeypatch, data, words):
    if data == b"hang":
        monkeypatch.setattr(apart, "STALL_SECONDS", 0.2)
    with pytest.raises(PlimsollError, match=words):
        read(runtime, "a.t.x", data)
    assert runtime.extensions.named("odd").is_running


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"bug", r"ZeroDivisionError.*parsing.py, line \d+"),
        (b"cancel", "CancelledError"),
        (b"numbers", "gave int where"),
    ],
)
def test_a_fault_in_the_reader_switches_its_extension_off(runtime, data, words):
    with pytest.raises(PlimsollError, match=f"a.pdf could not be read. The extension odd failed.*{words}"):
        read(runtime, "a.pdf", data)
    assert not runtime.extensions.named("odd").is_running


def test_a_wrong_offer_is_named_and_our_own_readers_go_on(runtime, folders):
    write_extension(folders.data, "bare", '@hook\ndef readers(): return [Reader(".txt", "a:b")]')
    runtime.start_extensions(["bare"])
    assert read(runtime, "a.txt", b"plain").text == "plain"
    assert "Endings are a list" in runtime.extensions.named("bare").problem


def test_summarize_reads_with_it(tmp_path, smollm_gguf):
    write_extension(tmp_path, "odd", EXTENSION, parsing=PARSING)
    (file := tmp_path / "log.rev").write_text(".nus fo lluf saw yadnoM|.deniar ti yadseuT nO")
    flags = ["--model", smollm_gguf, "--threads", 1, "--max-new-tokens", 4, "--json", "--extensions", "odd"]
    result = plimsoll("summarize", file, *flags, data_dir=tmp_path)
    assert result.returncode == 0, result.stderr
    [part] = json.loads(result.stdout)["parts"]
    assert (part["source"], part["pages"]) == ("Monday was full of sun.\n\nOn Tuesday it rained.", [1, 2])


def test_the_chat_attaches_with_it(tmp_path):
    write_extension(tmp_path, "odd", EXTENSION, parsing=PARSING)
    with serve("--extensions", "odd", data_dir=tmp_path) as server:
        answer = httpx.post(
            f"{server.url}/documents?name=a.rev", content=b"eno|owt", trust_env=False, timeout=60
        )
    assert (answer.json()["pages"], answer.json()["characters"]) == (2, 8)
