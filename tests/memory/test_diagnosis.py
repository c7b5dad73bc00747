"""Each diagnosis from a series of samples, and its cure."""

from dataclasses import replace
from functools import partial

import pytest

from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.core.hardware import Program
from plimsoll.core.units import GIB, MIB
from plimsoll.loaders.registry import all_loaders
from plimsoll.memory.advice import advise
from plimsoll.memory.cures import find_cure
from plimsoll.memory.diagnosis import diagnose
from plimsoll.memory.plan import Subject, make_plan
from plimsoll.options.load import LoadOptions
from tests.support.computers import M2_PRO
from tests.support.series import LINUX, MAC, SWAPPING, series, spell
from tests.support.sparse_gguf import write_13b

IDLE_MAC = replace(M2_PRO, ram_available_bytes=12 * GIB, ram_reclaimable_bytes=GIB // 2)
BROWSER = (Program("Google Chrome", 5 * GIB), Program("Slack", GIB))


@pytest.fixture(scope="module")
def load(tmp_path_factory, catalog):
    facts = catalog.find(str(write_13b(tmp_path_factory.mktemp("sparse") / "13b.gguf")))
    shape, loader = read_shape(facts), all_loaders()["llama.cpp"]
    return lambda hardware=IDLE_MAC, **options: advise(
        Subject(facts, shape, loader, hardware), LoadOptions().updated(options)
    )


def kinds(loaded, *spells, programs=()):
    return [found.kind for found in diagnose(series(*spells), loaded, True, programs)]


def cure_for(kind, loaded, context_tokens=900):
    cure = find_cure(kind, loaded, context_tokens, partial(advise, loaded.subject))
    if cure and cure.reload:
        assert (
            make_plan(loaded.subject, loaded.asked.updated(cure.reload.changes)).cost == cure.reload.plan.cost
        )
    return cure


def test_the_13b_model_that_swaps_on_a_16_gb_mac_is_cured_in_one_step(load):
    loaded = load(n_ctx=16384, n_gpu_layers=0, mlock=True, force=True)
    crawling = {"pressure": "warning", "tokens_per_second": 0.06, "context_tokens": 11_000, "n_ctx": 16384}
    growing = [spell(10, MAC, **SWAPPING | crawling | {"swap_used": used * GIB}) for used in range(1, 7)]
    swapping, unused = diagnose(series(*growing), loaded, False, BROWSER)
    assert swapping.sentence.startswith("The computer is swapping because 13b")
    assert "12.5 GiB of it for a context of 16,384 tokens" in swapping.sentence
    assert "mlock makes it worse" in swapping.sentence
    assert "Apple M2 Pro GPU is unused" in unused.sentence and "GPU layers is set to 0" in unused.sentence

    cure = cure_for("swapping", loaded, 11_000)
    plan = cure.reload.plan
    assert (plan.verdict, plan.gpu_layers, plan.options.mlock, plan.options.force) == (
        "fits",
        41,
        False,
        False,
    )
    assert plan.options.n_ctx > 11_000
    assert "a q4_0 cache" in cure.label and cure.label.endswith("41 of 41 layers on the GPU and mlock off")
    assert cure_for("swapping", loaded, 900).reload.plan.options.cache_type == "f16"


def test_swap_that_lies_still_raises_no_alarm(load):
    assert kinds(load(), spell(60, MAC, swap_total=7 * GIB, swap_used=6 * GIB), programs=BROWSER) == []


def test_swapping_is_still_told_after_the_reply_and_passes_with_a_calm_one_or_a_new_load(load):
    trouble = spell(10, LINUX, **SWAPPING) + spell(120, LINUX, running=False)
    assert kinds(load(), trouble) == ["swapping"]
    assert kinds(load(), trouble, spell(10, LINUX)) == []
    assert kinds(load(), trouble, spell(1, LINUX, pid=8)) == []


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"reads": 800 * MIB}, ["rereading"]),
        ({"reads": None, "page_ins": 800 * MIB, "mapped": 4.5 * GIB}, ["rereading"]),
        ({"reads": None, "page_ins": 800 * MIB, "page_outs": 700 * MIB, "mapped": 4.5 * GIB}, []),
        ({"page_ins": 800 * MIB}, []),
        ({"reads": 800 * MIB, "loading": True, "running": False}, []),
        ({"reads": 800 * MIB, "growth": 780 * MIB}, []),
        ({"reads": 800 * MIB} | SWAPPING, ["swapping"]),
    ],
    ids=["its own", "the system's", "a copy", "another's", "the load", "first use", "swap"],
)
def test_which_reads_are_the_weights_being_read_again(load, changes, found):
    assert kinds(load(), spell(20, LINUX, **changes), spell(1, LINUX)) == found


def test_other_programs_are_named_when_the_model_would_fit_without_them(load):
    first = diagnose(series(spell(10, MAC, **SWAPPING, pressure="warning")), load(), True, BROWSER)[0]
    assert first.sentence == (
        "The computer is swapping because other programs take the memory: "
        "close Google Chrome (5.0 GiB), Slack (1.0 GiB)."
    )
    assert cure_for(first.kind, load()).reload is None
    assert kinds(load(), spell(10, MAC, pressure="warning"), programs=BROWSER) == ["other_programs"]
    assert kinds(load(), spell(10, MAC, pressure="warning"), programs=[Program("Mail", 300 * MIB)]) == []


def test_programs_outside_a_container_are_not_blamed(load):
    alone = spell(10, LINUX, ram_used=8.5 * GIB, reads=800 * MIB)
    assert kinds(load(), alone, programs=BROWSER) == ["rereading"]


def test_an_unused_gpu_is_put_to_work_if_the_loader_can_reach_it(load):
    assert cure_for("gpu_unused", load(n_gpu_layers=0, n_ctx=2048)).label == (
        "Reload with 41 of 41 layers on the GPU"
    )
    out_of_reach = load(replace(IDLE_MAC, gpus=()))
    (found,) = diagnose(series(spell(1, MAC)), out_of_reach, False)
    assert "this build of llama.cpp cannot reach it" in found.sentence
    assert cure_for(found.kind, out_of_reach) is None
    assert diagnose(series(spell(1, LINUX)), out_of_reach, False) == ()


def test_a_nearly_full_context_gets_a_longer_one_only_if_that_fits(load):
    assert kinds(load(), spell(1, MAC, context_tokens=3600)) == []
    assert kinds(load(), spell(1, MAC, context_tokens=3700)) == ["context_full"]
    assert cure_for("context_full", load(n_ctx=1024)).label == "Reload with a context of 2,048 tokens"
    assert cure_for("context_full", load(n_ctx=4096, cache_type="f16", memory_budget="11GiB")) is None
    assert cure_for("context_full", load(n_ctx=16384, memory_budget="64GiB")) is None


def test_a_reload_that_would_change_nothing_is_not_offered(load):
    assert cure_for("swapping", load()) is None
    assert cure_for("swapping", load(mlock=True)).label == "Reload with mlock off"
