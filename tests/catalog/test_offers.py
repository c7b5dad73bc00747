import pytest

from plimsoll.catalog.hub.client import HubClient
from plimsoll.catalog.hub.hub_id import HubId, parse_hub_id
from plimsoll.catalog.inspecting.gguf_header import read_header
from plimsoll.cli.parsing import parse
from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import GIB, MIB
from plimsoll.core.work import Work
from tests.catalog.builders import LLAMA, folder_files, gguf, split_gguf
from tests.support.sparse_gguf import write_llama


@pytest.fixture
def seven_b(hub, tmp_path):
    """Its cache is four times the usual size, which only its header shows."""
    path = write_llama(tmp_path / "m-Q4_K_M.gguf", 32, 4096, 11008, 32, 32, 4096)
    with path.open("rb") as file:
        head = file.read(MIB)
    halves = dict.fromkeys(split_gguf("Q8_0/m-Q8_0", 2), 4 * GIB)
    hub.sizes = {path.name: path.stat().st_size, "m-Q2_K.gguf": 2 * GIB, "other-Q5_0.gguf": GIB, **halves}
    hub.repositories["o/r"] = dict.fromkeys([*hub.sizes, "mmproj-F16.gguf"], head)
    return path


def command(folders, *words):
    module, arguments = parse(["download", *words])
    return module.run(arguments, folders)


def test_one_header_plans_every_quant_as_the_file_itself_would_be(quick_hub, seven_b, runtime):
    assert quick_hub.requests == []
    offers = runtime.hub.offers("o/r")
    assert [(o.spec, o.verdict, o.rough, o.recommended) for o in offers] == [
        ("o/r:Q5_0", "fits", True, False),
        ("o/r:Q2_K", "fits", False, False),
        ("o/r:Q4_K_M", "fits", False, True),
        ("o/r:Q8_0", "too_big", False, False),
    ]
    assert offers[3].size_bytes == 8 * GIB + MIB  # with the projector
    assert quick_hub.fetched == [(seven_b.name, 0)]
    seven_b.with_name("mmproj-F16.gguf").write_bytes(bytes(MIB))
    plan = runtime.planner.glance(runtime.catalog.find(str(seven_b)), runtime.models.default_options)
    assert (offers[2].total_bytes, offers[2].n_ctx) == (plan.cost.total, plan.options.n_ctx)


def test_the_list_follows_the_flags_and_downloads_nothing(hub, seven_b, folders, own_catalog, capsys):
    del hub.repositories["o/r"]["other-Q5_0.gguf"]
    assert command(folders, "o/r", "--list", "--memory-budget", "3.5GiB", "--n-ctx", "1024") == 0
    _, small, usual, _ = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines())
    assert small.startswith("o/r:Q2_K 2.0 GiB")
    assert small.endswith("1,024 fits, recommended")
    assert usual.endswith("too big")
    assert own_catalog.list() == []


@pytest.mark.parametrize(("budget", "warns"), [("10MiB", True), ("6GiB", False)])
def test_a_download_warns_when_it_will_not_fit(quick_hub, folders, capsys, budget, warns):
    quick_hub.repositories["o/r"] = {"m-Q4_K_M.gguf": gguf()}
    assert command(folders, "o/r", "--memory-budget", budget) == 0
    out, err = capsys.readouterr()
    assert err.startswith("o/r:Q4_K_M will not fit") == warns
    assert out.endswith("m-Q4_K_M.gguf\n")


def test_a_gated_model_is_planned_by_its_size(quick_hub, seven_b, runtime):
    quick_hub.gated.add("o/r")
    offers = runtime.hub.offers("o/r")
    assert [(o.verdict, o.rough) for o in offers] == [("fits", True)] * 3 + [("too_big", True)]


@pytest.mark.parametrize("repository", ["o/r", "https://huggingface.co/o/r/tree/v%231"])
def test_each_offer_can_be_downloaded_by_its_spec(quick_hub, runtime, repository):
    odd = {"a #1?-Q4_0.gguf": gguf(width=32), "b 100%-Q4_0.gguf": gguf(width=96)}
    quick_hub.repositories["o/r"] = odd | split_gguf("Q8_0/m", 2) | folder_files(dtype="bfloat16")
    offers = runtime.hub.offers(repository)
    assert {offer.label for offer in offers} == {*odd, "Q8_0", "safetensors bfloat16"}
    for offer in offers:
        assert parse_hub_id(offer.spec).revision == parse_hub_id(repository).revision
        assert not runtime.hub.offer(offer.spec).downloaded
        assert runtime.catalog.download(offer.spec, Work()).problem is None
        assert runtime.hub.offer(offer.spec).downloaded


def test_what_no_loader_could_run_has_a_problem_and_no_verdict(quick_hub, runtime):
    quick_hub.repositories["o/r"] = folder_files(architectures=["BertModel"])
    (offer,) = runtime.hub.offers("o/r")
    assert (offer.verdict, offer.recommended) == (None, False)
    assert "not a model that writes text" in offer.problem


@pytest.mark.parametrize(
    ("repository", "message"),
    [("o/none", "no repository o/none"), ("o/r", "neither GGUF files nor"), ("a b", "does not name a model")],
)
def test_a_listing_says_why_there_is_none(quick_hub, runtime, repository, message):
    quick_hub.repositories["o/r"] = {"README.md": b"Soon"}
    with pytest.raises(PlimsollError, match=message):
        runtime.hub.offers(repository)


def test_reading_stops_after_a_long_header_even_where_ranges_are_ignored(quick_hub, tmp_path):
    words = {"tokenizer.ggml.tokens": ["word" * 100] * 2000}
    quick_hub.repositories["o/r"] = {"m.gguf": gguf(LLAMA | words, width=MIB // 2)}
    quick_hub.faults = ["no range"]
    HubClient(None).fetch_heads(HubId("o/r"), "main", ["m.gguf"], tmp_path)
    assert len(read_header(tmp_path / "m.gguf").tensors) == 2
    assert (tmp_path / "m.gguf").stat().st_size < 2 * MIB
