import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from plimsoll.prompts.textgen_templates import template_in
from plimsoll.textgen.importing.chat_log import read_chat_log
from tests.fuzzing.parsers import PARSERS


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_read_or_refused_within_the_caps(name, samples):
    command = [sys.executable, "-m", "tests.fuzzing.fuzzer", name, samples, "200", "0"]
    environment = os.environ | {"PYTHONPATH": "modules"}
    done = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_tags_that_never_close_are_not_searched_for_from_each_of_them():
    text = "<tool_call>" * 500_000
    log = json.dumps({"internal": [["Hi", text]], "visible": [["Hi", text]]}).encode()
    assert len(read_chat_log(log).turns) == 2
    assert template_in({"turn_template": "<|user-message|>" * 500_000}) is None
