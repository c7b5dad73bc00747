"""Large models on recorded computers."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.core.hardware import Gpu, Program
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import GIB, MIB, parse_bytes
from plimsoll.engine.planner import with_given_back
from plimsoll.loaders.registry import all_loaders
from plimsoll.memory.advice import advise
from plimsoll.memory.hardware import reclaimable_on_mac
from plimsoll.memory.plan import Subject, make_plan
from plimsoll.memory.programs import group_programs
from plimsoll.options.load import LoadOptions
from tests.support import sparse_gguf
from tests.support.computers import M2_PRO, PLAIN_LAPTOP, RTX_3060

IDLE_MAC = replace(M2_PRO, ram_available_bytes=12 * GIB, ram_reclaimable_bytes=GIB // 2)
BUSY_MAC = replace(M2_PRO, ram_available_bytes=8 * GIB, ram_reclaimable_bytes=GIB)


@pytest.fixture(scope="module")
def models(tmp_path_factory, catalog):
    folder = tmp_path_factory.mktemp("sparse")
    paths = {
        "13b": sparse_gguf.write_13b(folder / "13b.gguf"),
        "8b": sparse_gguf.write_llama(folder / "8b.gguf", 32, 4096, 14336, 32, 8, 131072),
        "moe": sparse_gguf.write_llama(folder / "moe.gguf", 48, 2048, 768, 32, 8, 32768, experts=136),
    }
    return {name: (facts := catalog.find(str(path)), read_shape(facts)) for name, path in paths.items()}


@pytest.fixture(scope="module")
def ask(models):
    def ask(model, hardware, programs=(), **options):
        subject = Subject(*models[model], all_loaders()["llama.cpp"], hardware)
        return advise(subject, LoadOptions().updated(options), programs)

    return ask


def gib(count):
    return round(count / GIB, 1)


def test_the_13b_model_with_a_long_context_is_refused_on_a_16_gb_mac(ask):
    advice = ask("13b", IDLE_MAC, n_ctx=16384)
    assert advice.refused
    assert (gib(advice.plan.cost.weights), gib(advice.plan.cost.cache)) == (7.3, 12.5)
    assert "7.3 GiB of weights, 12.5 GiB of cache for 16,384 tokens" in advice.refusal()
    assert not ask("13b", IDLE_MAC, n_ctx=16384, force=True).refused


def test_one_alternative_within_its_budget_holds_the_whole_prompt_on_the_gpu(ask):
    advice = ask("13b", IDLE_MAC, n_ctx=16384, memory_budget="10.6GiB")
    assert (advice.plan.verdict, advice.plan.budget_bytes) == ("too_big", int(10.6 * GIB))
    holding = [way for way in advice.alternatives if way.plan.options.n_ctx > 11_000 + 1000 and not way.quant]
    assert [(way.plan.options.cache_type, way.plan.gpu_layers) for way in holding] == [("q4_0", 41)]
    for way in advice.alternatives:
        assert way.plan.cost.total <= 10.6 * GIB and way.drawback
        if not way.quant:
            assert make_plan(advice.subject, advice.asked.updated(way.changes)).cost == way.plan.cost


def test_left_alone_the_13b_model_fits_that_mac_with_every_layer_on_the_gpu(ask):
    plan = ask("13b", IDLE_MAC).plan
    assert (plan.verdict, plan.gpu_layers, plan.options.n_ctx) == ("fits", 41, 4096)
    plan = ask("13b", IDLE_MAC, memory_budget="10GiB").plan
    assert (plan.options.cache_type, plan.notices) == ("q8_0", ("So that it fits, the cache is q8_0.",))


def test_an_economy_that_leaves_it_tight_does_not_claim_a_fit(ask):
    plan = ask("13b", replace(BUSY_MAC, ram_available_bytes=6 * GIB), n_ctx=6144).plan
    assert (plan.verdict, plan.notices) == ("tight", ("To save memory, the cache is q8_0.",))


def test_the_trained_context_leads_the_alternatives_to_one_far_beyond_it(ask):
    roomy = replace(PLAIN_LAPTOP, ram_total_bytes=64 * GIB, ram_available_bytes=60 * GIB)
    first, second, *_ = ask("13b", roomy, n_ctx=1_000_000).alternatives
    assert (first.changes, first.plan.verdict) == ({"n_ctx": 16384}, "fits")
    assert second.plan.options.n_ctx > 16384
    assert ask("13b", roomy, n_ctx=1_000_000, rope_scaling="yarn").alternatives[0].changes == second.changes


def test_on_a_busy_mac_it_is_tight_and_loads_and_the_programs_are_named(ask):
    advice = ask("13b", BUSY_MAC, [Program("Google Chrome", 4 * GIB), Program("Slack", GIB)])
    assert (advice.plan.verdict, advice.refused, advice.plan.gpu_layers) == ("tight", False, 41)
    assert "close Google Chrome (4.0 GiB), Slack (1.0 GiB)" in advice.summary


def test_mlock_is_advised_against_when_memory_is_short_and_checked_against_the_limit(ask):
    assert "Turn mlock off" in " ".join(ask("13b", BUSY_MAC, mlock=True).warnings)
    assert ask("8b", IDLE_MAC, mlock=True).warnings == ()
    (warning,) = ask("8b", replace(RTX_3060, gpus=(), lock_limit_bytes=8 * MIB), mlock=True).warnings
    assert "the limit is 8 MiB" in warning


def test_swap_is_never_room(ask):
    assert ask("13b", replace(PLAIN_LAPTOP, swap_total_bytes=64 * GIB)).refused


def test_a_smaller_quant_is_offered_when_the_weights_are_the_trouble(ask):
    (way,) = ask("13b", replace(PLAIN_LAPTOP, ram_available_bytes=int(7.6 * GIB))).alternatives
    assert way.quant in ("Q3_K_M", "Q3_K_S") and way.plan.verdict == "fits"


def test_a_cheap_cache_gets_a_longer_context_but_never_the_advertised_one(ask):
    assert ask("8b", IDLE_MAC).plan.options.n_ctx == 8192
    assert ask("8b", replace(RTX_3060, gpus=(), ram_available_bytes=7 * GIB)).plan.options.n_ctx == 4096


def test_an_18_gib_mixture_of_experts_on_a_12_gb_card_keeps_its_layers_and_moves_experts(ask):
    plan = ask("moe", RTX_3060).plan
    ram, card = plan.pools
    assert round(plan.cost.weights / GIB) == 18
    assert (plan.verdict, plan.gpu_layers, plan.layers) == ("fits", 49, 49)
    assert 15 < plan.options.n_cpu_moe < 30 and card.cost.cache == plan.cost.cache and ram.cost.cache == 0
    assert ask(
        "moe",
        RTX_3060,
        n_cpu_moe=plan.options.n_cpu_moe - 1,
        n_gpu_layers=49,
        cache_type="f16",
        n_batch=512,
        n_ctx=4096,
    ).refused
    assert gib(ask("moe", RTX_3060, cpu_moe=True).plan.pools[1].cost.weights) < 1


def test_a_dense_model_too_large_for_the_card_drops_layers_and_a_named_count_gets_an_alternative(ask):
    automatic = ask("13b", RTX_3060, n_ctx=16384).plan
    assert automatic.verdict == "fits" and 15 < automatic.gpu_layers < 41
    advice = ask("13b", RTX_3060, n_ctx=16384, n_gpu_layers=99)
    assert advice.refused and "of NVIDIA GeForce RTX 3060" in advice.summary
    assert {"n_gpu_layers": automatic.gpu_layers} in [way.changes for way in advice.alternatives]


def test_two_cards_share_the_layers_by_their_free_memory(ask):
    cards = (Gpu("cuda", "A", 24 * GIB, 20 * GIB), Gpu("cuda", "B", 12 * GIB, 10 * GIB))
    plan = ask("13b", replace(RTX_3060, gpus=cards), n_ctx=16384).plan
    assert (plan.verdict, plan.gpu_layers) == ("fits", 41)
    assert plan.pools[1].cost.weights / plan.pools[2].cost.weights == pytest.approx(2, rel=0.02)


def test_metal_s_limit_moves_layers_to_the_cpu_although_there_is_memory(ask):
    plan = ask("13b", replace(IDLE_MAC, metal_limit_bytes=6 * GIB)).plan
    assert plan.verdict == "fits" and 0 < plan.gpu_layers < 41


@pytest.mark.parametrize("computer", [RTX_3060, IDLE_MAC])
def test_no_gpu_layers_costs_what_it_would_without_the_gpu(ask, computer):
    beside, without = (
        ask("13b", each, n_gpu_layers=0).plan for each in (computer, replace(computer, gpus=()))
    )
    assert (beside.cost, beside.options) == (without.cost, without.options)


def test_metal_holds_tied_embeddings_which_are_copied_unless_mapped(models):
    facts, shape = models["8b"]
    subject = Subject(facts, replace(shape, tied=True, output_bytes=0), all_loaders()["llama.cpp"], IDLE_MAC)
    mapped, read = (make_plan(subject, LoadOptions(mmap=mmap)) for mmap in (True, False))
    assert mapped.pools[1].cost.weights == mapped.cost.weights == subject.shape.weight_bytes
    assert read.cost.weights == subject.shape.weight_bytes + shape.input_bytes


def test_weights_that_the_cpu_rearranges_are_not_mapped_unless_asked_and_then_count_twice(ask):
    computer = replace(RTX_3060, gpus=())
    automatic, mapped = ask("13b", computer).plan, ask("13b", computer, mmap=True).plan
    assert (automatic.options.mmap, gib(automatic.cost.weights)) == (False, 7.3)
    assert mapped.cost.weights > 12 * GIB
    assert ask("13b", IDLE_MAC).plan.options.mmap


def test_the_outgoing_model_s_memory_is_credited(ask):
    loaded = ask("13b", IDLE_MAC).plan
    while_loaded = replace(IDLE_MAC, ram_available_bytes=IDLE_MAC.ram_available_bytes - loaded.cost.total)
    assert ask("13b", while_loaded).plan.verdict != "fits"
    assert ask("13b", with_given_back(while_loaded, loaded, 100 * MIB)).plan.verdict == "fits"
    on_card = ask("8b", RTX_3060).plan
    full = replace(
        RTX_3060, gpus=(replace(RTX_3060.gpus[0], free_bytes=11 * GIB - on_card.pools[1].cost.total),)
    )
    assert with_given_back(full, on_card, 0).gpus == RTX_3060.gpus


def test_an_unreadable_model_gets_a_rough_plan_from_its_size(tmp_path):
    (tmp_path / "odd.gguf").write_bytes(b"GGUF????")
    facts = ModelFacts("odd", tmp_path / "odd.gguf", "gguf", size_bytes=3 * GIB)
    advice = advise(Subject(facts, read_shape(facts), all_loaders()["llama.cpp"], IDLE_MAC), LoadOptions())
    assert (advice.plan.verdict, gib(advice.plan.cost.weights)) == ("fits", 3) and "rough" in advice.warnings[
        0
    ]


@given(
    st.sampled_from(["13b", "8b", "moe"]),
    st.sampled_from([IDLE_MAC, BUSY_MAC, RTX_3060, PLAIN_LAPTOP]),
    st.fixed_dictionaries(
        {},
        optional={
            "n_ctx": st.integers(16, 200_000),
            "cache_type": st.sampled_from(["f16", "q8_0", "q4_0"]),
            "n_gpu_layers": st.integers(0, 41 - 8),
            "n_batch": st.integers(1, 4096),
            "mmap": st.booleans(),
            "memory_budget": st.integers(1, 40).map("{}GiB".format),
        },
    ),
)
def test_what_the_user_set_stands_and_every_alternative_loads(ask, model, hardware, options):
    advice = ask(model, hardware, **options)
    assert {name: getattr(advice.plan.options, name) for name in options} == options
    assert advice.plan.verdict != "fits" or advice.plan.cost.total <= advice.plan.budget_bytes
    assert all(way.plan.verdict != "too_big" for way in advice.alternatives)


def test_a_mac_s_reclaimable_memory_is_read_from_vm_stat():
    text = "Mach Virtual Memory Statistics: (page size of 16384 bytes)\nPages active:   262144.\n"
    assert (reclaimable_on_mac(text), reclaimable_on_mac("")) == (GIB, 0)


def test_a_program_s_processes_count_together():
    chrome = "/Applications/Google Chrome.app/Contents/Frameworks/Helper (Renderer).app/Contents/MacOS/Helper"
    processes = [
        ("Helper", chrome, GIB),
        ("Helper", chrome, GIB),
        ("java", "/usr/bin/java", GIB),
        ("sh", "", MIB),
    ]
    assert group_programs(processes) == (Program("Google Chrome", 2 * GIB), Program("java", GIB))


@pytest.mark.parametrize(
    ("text", "size"), [("1.5GiB", 1.5 * GIB), ("8 gb", 8e9), ("512M", 512 * MIB), ("7", 7)]
)
def test_sizes_as_people_write_them(text, size):
    assert parse_bytes(text) == size


def test_a_cache_type_that_the_model_s_heads_cannot_take_is_never_chosen(catalog, tmp_path):
    facts = catalog.find(str(sparse_gguf.write_llama(tmp_path / "odd.gguf", 32, 2560, 10240, 32, 32, 8192)))
    subject = Subject(facts, read_shape(facts), all_loaders()["llama.cpp"], IDLE_MAC)
    short = advise(subject, LoadOptions(n_ctx=8192, memory_budget="4GiB"))
    assert short.refused and {way.plan.options.cache_type for way in short.alternatives} == {"f16"}
    asked = make_plan(subject, LoadOptions(cache_type="q8_0"))
    assert asked.options.cache_type == "f16" and "cannot hold" in asked.notices[0]


def test_a_vulkan_card_counts_and_one_that_shares_ram_does_not_count_twice(ask):
    small = replace(PLAIN_LAPTOP, ram_total_bytes=16 * GIB, ram_available_bytes=13 * GIB)
    card = Gpu("vulkan", "Radeon RX 7900", 24 * GIB, 23 * GIB)
    assert ask("moe", replace(small, gpus=(card,))).plan.verdict == "fits"
    assert ask("moe", replace(small, gpus=(replace(card, shares_ram=True),))).refused


def test_beside_a_card_nothing_is_rearranged_so_the_file_stays_mapped(ask):
    plan = ask("moe", RTX_3060).plan
    assert plan.options.mmap and round(plan.cost.weights / GIB) == 18


def test_a_named_budget_does_not_lift_metal_s_limit(ask):
    plan = ask("13b", IDLE_MAC, n_ctx=8192, cache_type="f16", memory_budget="15GiB").plan
    assert plan.verdict == "fits" and plan.gpu_layers < 41
