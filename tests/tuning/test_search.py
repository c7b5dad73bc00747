"""Which trials are made on recorded computers, and which wins."""

from dataclasses import replace

import pytest

from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import GIB
from plimsoll.loaders.registry import all_loaders
from plimsoll.memory.plan import Subject, make_plan
from plimsoll.options.load import LoadOptions
from plimsoll.tuning.candidates import TUNED_OPTIONS, candidates
from plimsoll.tuning.measuring import Workload
from plimsoll.tuning.search import Findings, Search
from plimsoll.tuning.speed import Round, Speed
from plimsoll.tuning.wording import describe_outcome
from tests.support import sparse_gguf
from tests.support.computers import M2_PRO, PLAIN_LAPTOP, RTX_3060

IDLE_MAC = replace(M2_PRO, ram_available_bytes=12 * GIB)
ROOMY_LAPTOP = replace(PLAIN_LAPTOP, ram_total_bytes=32 * GIB, ram_available_bytes=28 * GIB)
USUAL = LoadOptions(n_ctx=4096, cache_type="f16")


@pytest.fixture(scope="module")
def on(tmp_path_factory, catalog):
    folder = tmp_path_factory.mktemp("sparse")
    paths = {
        "13b": sparse_gguf.write_13b(folder / "13b.gguf"),
        "8b": sparse_gguf.write_llama(folder / "8b.gguf", 32, 4096, 14336, 32, 8, 131072),
    }

    def on(hardware, model="8b", loader="llama.cpp"):
        facts = catalog.find(str(paths[model]))
        return Subject(facts, read_shape(facts), all_loaders()[loader], hardware)

    return on


def offered(subject, options=USUAL, prompt_tokens=2048):
    found = {name: candidates(subject, options, name, prompt_tokens) for name in TUNED_OPTIONS}
    return {name: [each.label for each in row if not each.obstacle] for name, row in found.items() if row}


def speed(*rounds):
    return Speed(tuple(Round(*each) for each in rounds))


@pytest.mark.parametrize("hardware", [IDLE_MAC, RTX_3060])
def test_a_computer_with_a_gpu_tries_all_four(on, hardware):
    assert offered(on(hardware)) == {
        "n_gpu_layers": ["0", "16", "24", "33"],
        "flash_attention": ["Automatic", "Off", "On"],
        "threads": ["3", "6"],
        "n_batch": ["128", "512", "1,024", "2,048"],
    }


def test_a_cpu_tries_no_layers_and_only_batches_that_the_prompt_can_tell_apart(on):
    found = offered(on(ROOMY_LAPTOP), prompt_tokens=100)
    assert "n_gpu_layers" not in found
    assert (found["threads"], found["n_batch"]) == (["2", "3", "4"], ["32", "512"])


def test_only_options_that_the_loader_takes_are_tried(on, tiny, catalog):
    facts = catalog.find(str(tiny.folder("llama")))

    def found(loader, hardware):
        return offered(Subject(facts, read_shape(facts), all_loaders()[loader], hardware))

    assert list(found("mlx", IDLE_MAC)) == ["n_batch"]
    assert list(found("transformers", PLAIN_LAPTOP)) == ["threads", "n_batch"]
    on_a_card = found("transformers", RTX_3060)
    assert len(on_a_card["n_gpu_layers"]) == 2 and "flash_attention_2" in on_a_card["attn_implementation"]


def test_nothing_is_tried_that_does_not_fit(on):
    subject, long = on(RTX_3060, "13b"), USUAL.updated({"n_ctx": 8192})
    most = make_plan(subject, long).gpu_layers
    assert 0 < most < 41 and offered(subject, long)["n_gpu_layers"][-1] == str(most)
    held = long.updated({"n_gpu_layers": most})
    assert "2,048" not in offered(subject, held)["n_batch"]
    assert "Off" not in offered(subject, held)["flash_attention"]
    assert "Off" not in offered(on(RTX_3060), USUAL.updated({"cache_type": "q8_0"}))["flash_attention"]


def test_a_change_must_win_by_the_margin_in_every_round_and_on_both_speeds_together():
    present = speed((100, 20), (102, 20), (98, 20))
    assert speed((120, 21), (118, 22), (121, 21)).beats(present)
    assert not speed((103, 20.5), (103, 20.5), (103, 20.5)).beats(present)
    assert not speed((150, 30), (150, 30), (95, 19)).beats(present)
    assert not speed((150, 14), (150, 14), (150, 14)).beats(present)


def search(subject, timer, held=()):
    first = speed((100, 20))
    start = Findings("CPU", Workload(2048, 64), first, first)
    return Search(subject, USUAL, start, lambda options, *_: timer(options), lambda _: None).run(held)


def test_each_option_is_tried_on_top_of_the_best_so_far_and_a_failure_stops_nothing(on):
    def timer(options):
        if options.flash_attention is False:
            raise PlimsollError("It crashed.")
        helps = options.threads == 3 and options.n_batch == 128
        return speed((200 if helps else 100, 25 if options.threads == 3 else 20))

    found = search(on(ROOMY_LAPTOP), timer)
    assert found.changes == {"threads": 3, "n_batch": 128}
    assert [trial.problem for trial in found.sweeps[0].trials] == ["", "It crashed.", ""]
    assert describe_outcome(found) == (
        "Threads: 3 (was 4). Batch size: 128 (was 512). "
        "Reading 1,000 tokens and writing 250 takes 33% less time."
    )
    assert search(on(ROOMY_LAPTOP), timer, held=["threads"]).changes == {}


def test_a_computer_that_was_only_busy_at_first_changes_nothing(on):
    found = search(on(ROOMY_LAPTOP), lambda options: speed((150, 30)))
    assert found.changes == {}
    assert all(trial.is_best == trial.candidate.is_present for each in found.sweeps for trial in each.trials)


def test_a_value_that_was_lucky_once_is_not_kept(on):
    luck = [speed((200, 40))]

    def timer(options):
        return luck.pop() if options.threads == 2 and luck else speed((100, 20))

    assert search(on(ROOMY_LAPTOP), timer).changes == {} and not luck
