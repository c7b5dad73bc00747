import json
import logging

import pytest

from plimsoll.cli.parsing import parse
from plimsoll.core.errors import PlimsollError
from plimsoll.options.settings import SettingsStore
from tests.tuning.rigging import rig


@pytest.fixture
def bench(tiny, folders, capsys):
    def bench(*flags):
        words = ["bench", "--model", tiny.gguf("llama"), "--threads", 1, "--flash-attention", *flags]
        command, arguments = parse(list(map(str, words)))
        assert command.run(arguments, folders) == 0
        return capsys.readouterr().out

    yield bench
    for name in ("reply_log", "local_worker"):
        logging.getLogger(f"plimsoll.engine.{name}").disabled = False


def test_it_times_each_value_that_no_flag_holds(bench, folders):
    report = json.loads(bench("--n-ctx", 128, "--json"))
    assert [(each["option"], each["value"]) for each in report["trials"]] == [
        ("n_batch", 32),
        ("n_batch", 512),
    ]
    assert all(each["speed"]["reading"] > 0 < each["speed"]["writing"] for each in report["trials"])
    assert sum(each["best"] for each in report["trials"]) == 1
    assert not report["saved"] and not SettingsStore(folders.settings).current.models


def test_it_plots_them_and_saves_the_best_without_the_flags(bench, folders, monkeypatch):
    rig(monkeypatch)
    rows = [line.split() for line in bench("--save").splitlines() if line.startswith("  ")]
    assert rows == [
        ["32", "200", "█" * 16, "20.0", "█" * 16, "best"],
        ["512", "100", "█" * 8, "20.0", "█" * 16, "present"],
    ]
    assert list(SettingsStore(folders.settings).current.models.values()) == [{"n_batch": 32}]


def test_perplexity_of_a_file(bench, tmp_path):
    text = tmp_path / "text.txt"
    with pytest.raises(PlimsollError, match="Could not read"):
        bench("--perplexity", text)
    text.write_text("The ship lay at the quay.")
    found = json.loads(bench("--perplexity", text, "--json"))["perplexity"]
    assert found["value"] > 1000 and found["window"] == 512  # its weights are random
