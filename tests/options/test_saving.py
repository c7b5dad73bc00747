"""How settings, presets and characters reach the disk."""

import errno
import os

import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically


def test_the_old_file_stays_until_the_new_one_is_whole_on_the_disk(tmp_path, monkeypatch):
    path, at_sync = tmp_path / "a.yaml", []
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", lambda file: at_sync.append((os.fstat(file).st_size, path.read_text())))
    write_atomically(path, "newer")
    assert (at_sync, path.read_text(), list(tmp_path.iterdir())) == ([(5, "old")], "newer", [path])


def test_a_failed_save_is_named_and_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def fail(file):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "a.yaml"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(PlimsollError, match=r"Could not save .*a\.yaml: No space left"):
        write_atomically(path, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
