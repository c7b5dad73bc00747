import os

import pytest

from plimsoll.cli.sole_copy import sole_copy
from plimsoll.core.errors import PlimsollError
from tests.support.server import plimsoll


def test_a_second_server_is_refused_in_one_line_and_commands_still_run(tmp_path):
    with sole_copy(tmp_path):
        second = plimsoll("--listen-port", 0, data_dir=tmp_path)
        assert plimsoll("export-chats", data_dir=tmp_path).returncode == 0
    (line,) = second.stderr.splitlines()
    assert (
        second.returncode and f"already running on the data folder {tmp_path} (process {os.getpid()})" in line
    )
    with sole_copy(tmp_path):
        assert (tmp_path / "running.lock").read_text() == str(os.getpid())


def test_a_data_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(PlimsollError, match="--user-data-dir"), sole_copy(tmp_path / "file" / "data"):
        pass
