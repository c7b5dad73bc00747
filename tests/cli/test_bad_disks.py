"""Commands on a real disk that is full or read-only: a small one, mounted where only they see it."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from plimsoll.chats.archive import import_into
from plimsoll.chats.database import Database
from plimsoll.chats.store import ChatStore
from tests.chats.stored import as_export
from tests.support.server import SERVER, plimsoll

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
FULL = "mount -t tmpfs -o size=2m none disk && cp -r data disk && cat /dev/zero > disk/filler 2> /dev/null"
READ_ONLY = "mount -t tmpfs -o size=9g none disk && cp -r data disk && mount -o remount,ro disk"


@pytest.fixture
def data(tmp_path):
    with closing(Database(tmp_path / "data" / "plimsoll.db")) as database:
        import_into(ChatStore(database), as_export("Ahoy"))
    return tmp_path / "data"


@pytest.fixture
def on_disk(data):
    """Runs a command with the data folder on that disk, and copies the folder back."""
    (data.parent / "disk").mkdir()
    trial = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "none", data.parent / "disk"]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")

    def run(disk, *arguments):
        script = (
            f'{disk}; "$@" --user-data-dir disk/data; status=$?; rm -r data; cp -r disk/data .; exit $status'
        )
        command = [*OWN_MOUNTS, "sh", "-c", script, "sh", sys.executable, SERVER, *arguments]
        return subprocess.run(command, cwd=data.parent, capture_output=True, text=True, timeout=600)

    return run


@pytest.mark.parametrize(
    ("disk", "words"), [(FULL, "disk has room"), (READ_ONLY, "Make it writable")], ids=["full", "read-only"]
)
def test_the_server_says_why_it_cannot_start_and_loses_no_chat(on_disk, data, disk, words):
    done = on_disk(disk, "--nowebui", "--api-port", "0")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and words in line
    assert "Ahoy" in plimsoll("export-chats", data_dir=data).stdout


def leave_as_a_crash_does(data):
    with closing(Database(data / "plimsoll.db")) as database:
        import_into(ChatStore(database), as_export("Only in the log"))
        left = {path: path.read_bytes() for path in data.iterdir()}
    for path, content in left.items():
        path.write_bytes(content)


@pytest.mark.parametrize("disk", [FULL, READ_ONLY], ids=["full", "read-only"])
@pytest.mark.parametrize("state", ["closed", "of format 1", "crashed", "crashed, without its index"])
def test_every_chat_is_exported_and_the_store_stays_as_it_is(on_disk, data, disk, state):
    titles = ["Ahoy"]
    if state.startswith("crashed"):
        leave_as_a_crash_does(data)
        titles.insert(0, "Only in the log")
    if state.endswith("index"):
        (data / "plimsoll.db-shm").unlink()
    if state == "of format 1":
        with closing(sqlite3.connect(data / "plimsoll.db")) as connection:
            connection.executescript("DROP TABLE chat_pictures; PRAGMA user_version = 1")
    before = {path: path.read_bytes() for path in data.iterdir() if not path.name.endswith("-shm")}
    done = on_disk(disk, "export-chats")
    assert (done.returncode, done.stderr) == (0, "")
    assert [chat["title"] for chat in json.loads(done.stdout)] == titles
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    ("disk", "words"), [(FULL, "Make room"), (READ_ONLY, "Read-only file system")], ids=["full", "read-only"]
)
def test_a_conversion_says_why_it_cannot_write(on_disk, smollm_folder, disk, words):
    done = on_disk(disk, "convert", smollm_folder, "--to", "gguf", "--quant", "Q8_0")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and words in line and "--output" in line


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_is_redirected_to_a_full_disk_fails_in_one_line(data):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, SERVER, "export-chats", "--user-data-dir", data]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "No space left on device" in line
