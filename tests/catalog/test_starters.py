import pytest

from plimsoll.catalog.hub.hub_id import parse_hub_id
from plimsoll.catalog.starters import Starter, all_starters, starters_for
from plimsoll.core.errors import PlimsollError
from plimsoll.core.hardware import Gpu, Hardware
from plimsoll.core.units import GIB
from plimsoll.core.work import Work
from tests.catalog.builders import folder_files, gguf

STARTER = Starter("tiny", "Tiny", "", 1, 0, ("o/tiny-GGUF:Q8_0", "o/tiny"))


def usable(loader, work):
    return True


@pytest.mark.parametrize(
    ("ram_gib", "gpu_gib", "recommended"),
    [
        (1, 0, "smollm2"),
        (7.6, 0, "qwen3-4b"),
        (15.4, 0, "qwen3-4b"),
        (16, 10.6, "gemma-4-12b"),
        (64, 0, "gemma-4-26b"),
    ],
)
def test_the_recommendation_follows_the_computer(ram_gib, gpu_gib, recommended):
    ram, gpus = int(ram_gib * GIB), (Gpu("metal", "", int(gpu_gib * GIB), 0),) if gpu_gib else ()
    offered = starters_for(Hardware("Darwin", "arm64", "", 4, ram, ram, gpus=gpus))
    assert offered[0].id == recommended
    assert "smollm2" in [starter.id for starter in offered]
    assert all(starter.download_bytes < ram / 2 for starter in offered)


def test_every_source_is_a_hub_id():
    assert all(parse_hub_id(source) for starter in all_starters() for source in starter.sources)


def test_a_ready_gguf_is_downloaded_before_any_waiting(own_catalog, hub):
    hub.repositories["o/tiny-GGUF"] = {"tiny-q8_0.gguf": gguf()}
    waits = []
    facts = own_catalog.fetch_starter(
        STARTER, Work(), lambda name, _: not waits.append((name, len(hub.fetched)))
    )
    assert facts.name == "o/tiny-GGUF:Q8_0"
    assert waits == [("llama.cpp", 1)]


def test_without_a_ready_gguf_one_is_made_once(own_catalog, hub, tiny_llama):
    hub.repositories["o/tiny"] = {file.name: file.read_bytes() for file in tiny_llama.iterdir()}
    facts = own_catalog.fetch_starter(STARTER, Work(), usable)
    assert (facts.name, facts.quant) == ("tiny-Q8_0.gguf", "Q8_0")
    hub.requests.clear()
    assert own_catalog.fetch_starter(STARTER, Work(), usable) == facts
    assert hub.requests == []


def test_without_llama_cpp_the_folder_is_used_as_it_is(own_catalog, hub):
    hub.repositories = {"o/tiny-GGUF": {"tiny-q8_0.gguf": gguf()}, "o/tiny": folder_files()}
    assert (
        own_catalog.fetch_starter(STARTER, Work(), lambda name, _: name != "llama.cpp").format
        == "safetensors"
    )


def test_a_starter_that_the_hub_lacks_says_so(own_catalog, hub):
    with pytest.raises(PlimsollError, match=r"try another starter.*no repository o/tiny-GGUF"):
        own_catalog.fetch_starter(STARTER, Work(), usable)
