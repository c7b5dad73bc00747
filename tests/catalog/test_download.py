import argparse
from concurrent.futures import ThreadPoolExecutor

import pytest

from plimsoll.catalog.hub import transfer
from plimsoll.catalog.hub.client import HubClient
from plimsoll.catalog.hub.hub_cache import cache_root
from plimsoll.catalog.hub.hub_id import HubId
from plimsoll.cli.commands import download
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.work import Work
from tests.catalog.builders import folder_files, gguf, split_gguf, write_snapshot
from tests.catalog.mock_hub import COMMIT

FILE, CONTENT = "m-Q4_K_M.gguf", gguf(width=32768)


@pytest.fixture(autouse=True)
def repository(hub):
    hub.repositories["o/r"] = {FILE: CONTENT, **split_gguf("Q8_0/m", 2)}


def test_the_default_quant_lands_where_huggingface_hub_finds_it(own_catalog, hub, home):
    from huggingface_hub import scan_cache_dir, try_to_load_from_cache

    (home / ".lmstudio/models/o/r").mkdir(parents=True)
    stages = []
    facts = own_catalog.resolve("o/r", Work(stages.append))
    assert (facts.name, facts.problem, facts.path.read_bytes()) == ("o/r:Q4_K_M", None, CONTENT)
    assert hub.fetched == [(FILE, 0)]
    assert stages[-1].fraction == 1
    assert try_to_load_from_cache("o/r", FILE, cache_root()) == str(facts.path)
    assert not scan_cache_dir(cache_root()).warnings


def test_the_command_prints_only_the_path(folders, hub, capsys):
    hub.repositories["o/plain"] = folder_files() | {
        "pytorch_model.bin": b"again",
        "onnx/model.onnx": b"again",
    }
    assert download.run(argparse.Namespace(repository="o/plain", list=False), folders) == 0
    assert capsys.readouterr().out == f"{cache_root()}/models--o--plain/snapshots/{COMMIT}\n"
    assert {name for name, _ in hub.fetched} == set(folder_files())


def test_a_set_that_is_here_in_part_is_completed(own_catalog, hub):
    first, second = split_gguf("Q8_0/m", 2).items()
    write_snapshot(cache_root(), "o/r", dict([first]), COMMIT)
    assert own_catalog.resolve("o/r:Q8_0", Work()).problem is None
    assert hub.fetched == [(second[0], 0)]


def test_a_stalled_download_can_be_cancelled_and_later_resumes(own_catalog, hub):
    hub.faults = ["stall"]
    work = Work(lambda stage: stage.fraction and work.cancel.set())
    with pytest.raises(Cancelled):
        own_catalog.download("o/r", work)
    assert own_catalog.list() == []
    assert own_catalog.download("o/r", Work()).path.read_bytes() == CONTENT
    assert hub.fetched[1][1] > 0


@pytest.mark.parametrize(
    ("faults", "starts"), [(["drop", 503], [0, len(CONTENT) // 2]), (["drop", "no range"], [0, 0])]
)
def test_a_dropped_connection_is_taken_up_again(own_catalog, hub, faults, starts):
    hub.faults = faults
    assert own_catalog.download("o/r", Work()).path.read_bytes() == CONTENT
    assert [start for _, start in hub.fetched] == starts


def test_a_very_large_file_comes_in_ranges(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "_LONGEST_RANGE", 200_000)
    remote = transfer.RemoteFile(FILE, f"{hub.url}/o/r/resolve/main/{FILE}", len(CONTENT), None)
    transfer.transfer(remote, tmp_path / FILE, lambda count: None)
    assert (tmp_path / FILE).read_bytes() == CONTENT
    assert [start for _, start in hub.fetched] == [0, 200_000, 400_000]


def test_a_damaged_download_is_not_kept(own_catalog, hub):
    hub.faults = ["corrupt"]
    with pytest.raises(PlimsollError, match="arrived damaged"):
        own_catalog.download("o/r", Work())
    assert list(cache_root().glob("*/blobs/*")) == []


def test_two_downloads_at_once_fetch_the_file_once(own_catalog, hub):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(own_catalog.download, ["o/r"] * 2, [Work()] * 2)
    assert first == second
    assert hub.fetched == [(FILE, 0)]


def test_a_gated_repository_says_how_to_get_in_and_opens_to_a_token(own_catalog, hub, monkeypatch):
    hub.gated.add("o/r")
    with pytest.raises(PlimsollError, match=r"gated. Accept its terms at .*/o/r, then set HF_TOKEN"):
        own_catalog.download("o/r", Work())
    monkeypatch.setenv("HF_TOKEN", "hf_friend")
    assert own_catalog.download("o/r", Work()).problem is None


@pytest.mark.parametrize(
    ("status", "headers", "says"),
    [
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "expired or been revoked"),
        (403, {"X-Error-Message": "Access to this resource is disabled."}, "has been disabled"),
        (402, {"X-Error-Code": "EgressLimitReached"}, "allowance for downloads is used up"),
        (429, {}, "too many requests"),
    ],
)
def test_the_hub_s_reason_for_refusing_is_passed_on(hub, monkeypatch, status, headers, says):
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    hub.refusal = (status, headers)
    with pytest.raises(PlimsollError, match=says):
        HubClient("hf_old").file_sizes(HubId("o/r"))


def test_a_missing_repository_names_a_near_one_that_is_here(own_catalog):
    write_snapshot(cache_root(), "owner/some-model", folder_files())
    with pytest.raises(PlimsollError, match=r"no repository owner/some-modl.*has “owner/some-model”"):
        own_catalog.resolve("owner/some-modl", Work())


def test_too_little_disk_stops_it_before_the_first_byte(own_catalog, hub):
    hub.claimed_size = 2**55
    with pytest.raises(PlimsollError, match=r"needs .* GiB in .* is free"):
        own_catalog.download("o/r", Work())
    assert hub.fetched == []


def test_a_sign_in_page_is_not_taken_for_the_hub(own_catalog, hub):
    hub.page = b"<html>Welcome to the hotel</html>"
    with pytest.raises(PlimsollError, match="sign-in page"):
        own_catalog.download("o/r", Work())


def test_offline(own_catalog, hub, monkeypatch):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(PlimsollError, match=r"Could not reach .* Check the connection"):
        own_catalog.download("o/r", Work())
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(PlimsollError, match="HF_HUB_OFFLINE"):
        own_catalog.download("o/r", Work())
