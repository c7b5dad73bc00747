import filelock
import pytest
from huggingface_hub import scan_cache_dir

from plimsoll.catalog.converting import conversion, mlx_conversion
from plimsoll.catalog.hub.hub_cache import cache_root, lock_path
from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.engine.backend import BackendStatus
from plimsoll.engine.hub import Hub
from tests.catalog import mock_hub
from tests.catalog.builders import (
    folder_files,
    gguf,
    split_gguf,
    write,
    write_files,
    write_ollama,
    write_snapshot,
)

FILE, CONTENT, NAME = "m-Q4_K_M.gguf", gguf(width=32768), "o/r:Q4_K_M"
PARTS = split_gguf("Q8_0/m", 2)


@pytest.fixture(autouse=True)
def repositories(quick_hub):
    quick_hub.repositories["o/r"] = {FILE: CONTENT, "m-Q4_K_S.gguf": CONTENT, **PARTS}
    quick_hub.repositories["o/plain"] = folder_files()


def names(runtime):
    return [facts.name for facts in runtime.catalog.list()]


def assert_refused(runtime, name):
    facts = runtime.catalog.find(name)
    assert not runtime.hub.can_delete(facts)
    with pytest.raises(PlimsollError, match="not downloaded or converted by Plimsoll"):
        runtime.hub.delete(facts.name)
    assert facts.path.exists()


def test_quants_go_one_by_one_and_a_shared_blob_with_the_last(runtime):
    for quant in ("Q4_K_M", "Q4_K_S", "Q8_0"):
        assert runtime.hub.can_delete(runtime.catalog.download(f"o/r:{quant}", Work()))
    parts = sum(map(len, PARTS.values()))
    assert runtime.hub.disk_use().downloaded_bytes == len(CONTENT) + parts
    assert runtime.hub.delete(NAME) == 0
    assert runtime.catalog.find("o/r:Q4_K_S").path.read_bytes() == CONTENT
    assert runtime.hub.delete("o/r:Q8_0") == parts
    assert not scan_cache_dir(cache_root()).warnings
    assert runtime.hub.delete("o/r:Q4_K_S") == len(CONTENT)
    assert list(cache_root().glob("models--*")) == []
    assert runtime.hub.disk_use().downloaded_bytes == 0


def test_earlier_versions_go_too_and_it_is_no_longer_the_default(runtime, hub, monkeypatch):
    runtime.catalog.download(NAME, Work())
    monkeypatch.setattr(mock_hub, "COMMIT", "d" * 40)
    hub.repositories["o/r"][FILE] = gguf()
    runtime.catalog.download(NAME, Work())
    runtime.settings.update(last_model=NAME)
    assert runtime.hub.delete(NAME) == len(CONTENT) + len(gguf())
    assert (names(runtime), runtime.models.remembered) == ([], None)


def test_the_models_of_the_user_and_of_other_programs_are_refused(runtime, models, home):
    ours = runtime.catalog.download(NAME, Work())
    (models / "link.gguf").symlink_to(ours.path)
    write(models / "own.gguf", gguf())
    write(home / ".lmstudio/models/a/b/c.gguf", gguf())
    write_ollama(home / ".ollama/models", "registry.ollama.ai/library/tern/latest", gguf())
    write_snapshot(cache_root(), "o/theirs", folder_files())
    for name in ("link.gguf", "own.gguf", "a/b/c.gguf", "tern:latest", "o/theirs"):
        assert_refused(runtime, name)


@pytest.mark.parametrize("commit", [mock_hub.COMMIT, "a" * 40])
def test_weights_that_another_program_fetched_first_stay_its_own(runtime, commit):
    write_snapshot(cache_root(), "o/r", {FILE: CONTENT}, commit)
    runtime.catalog.download(NAME, Work())
    assert_refused(runtime, NAME)
    assert runtime.hub.disk_use().downloaded_bytes == 0


def test_weights_that_another_program_has_linked_to_since_are_refused(runtime):
    path = runtime.catalog.download(NAME, Work()).path
    theirs = path.parents[1] / ("a" * 40) / FILE
    theirs.parent.mkdir()
    theirs.symlink_to(path.readlink())
    assert_refused(runtime, NAME)


def test_a_tokenizer_that_was_here_first_stays(runtime):
    files = folder_files()
    theirs = {"tokenizer.json": files.pop("tokenizer.json")}
    snapshot = write_snapshot(cache_root(), "o/plain", theirs, mock_hub.COMMIT)
    runtime.catalog.download("o/plain", Work())
    assert runtime.hub.delete("o/plain") == sum(map(len, files.values()))
    assert {path.name: path.read_bytes() for path in snapshot.iterdir()} == theirs


def test_on_a_disk_without_links(runtime, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("pathlib.Path.symlink_to", refuse)
    runtime.catalog.download(NAME, Work())
    assert runtime.hub.disk_use().downloaded_bytes == len(CONTENT)
    assert runtime.hub.delete(NAME) == len(CONTENT)


def test_a_conversion_is_ours_until_the_user_changes_it(runtime, models, monkeypatch):
    monkeypatch.setattr(conversion, "convert_to_gguf", lambda _, output, *rest: [write(output, CONTENT)])
    monkeypatch.setattr(
        mlx_conversion, "convert_to_mlx", lambda _, to, *rest: write_files(to, folder_files())
    )
    source = str(write_files(models / "source", folder_files()))
    for name in ("a.gguf", "b.gguf"):
        runtime.catalog.convert(source, models / name, None, Work())
    runtime.catalog.convert_to_mlx(source, models / "mlx", None, Work())
    write(models / "b.gguf", gguf())
    notes = write(models / "mlx/notes.txt", b"mine")
    folder_bytes = sum(map(len, folder_files().values()))
    assert runtime.hub.disk_use().converted_bytes == len(CONTENT) + folder_bytes
    assert (runtime.hub.delete("a.gguf"), runtime.hub.delete("mlx")) == (len(CONTENT), folder_bytes)
    assert_refused(runtime, "b.gguf")
    assert (names(runtime), notes.exists()) == (["b.gguf", "source"], True)


def test_a_loose_name_or_a_damaged_record_deletes_nothing(runtime, folders):
    runtime.catalog.download(NAME, Work())
    with pytest.raises(PlimsollError, match="give its whole name"):
        runtime.hub.delete("o/r")
    write(folders.data / "model-files.json", b'{"/x": 3')
    assert_refused(runtime, NAME)


@pytest.mark.parametrize(
    ("name", "state", "refused"),
    [
        (NAME, "resting", True),
        ("link.gguf", "loading", True),
        ("o/r:Q4_K_M as Q2_K", "loading", True),
        ("A starter", "loading", True),
        ("o/another", "loading", False),
        (NAME, "failed", False),
    ],
)
def test_a_model_in_use_is_refused(runtime, models, name, state, refused):
    facts = runtime.catalog.download(NAME, Work())
    (models / "link.gguf").symlink_to(facts.path)
    hub = Hub(
        runtime.catalog,
        runtime.planner,
        runtime.models,
        runtime.settings,
        lambda: [BackendStatus(name, state)],
    )
    assert hub.can_delete(facts) != refused
    if refused:
        with pytest.raises(PlimsollError, match="cannot be deleted while"):
            hub.delete(NAME)


def test_our_unfinished_downloads_go_unless_they_are_under_way(runtime, hub):
    hub.repositories["o/plain"]["model.safetensors"] = bytes(400_000)
    hub.faults = [None, None, "drop", 403]
    with pytest.raises(PlimsollError, match="403"):
        runtime.catalog.download("o/plain", Work())
    (partial,) = cache_root().glob("*/blobs/*.incomplete")
    theirs = write(cache_root() / "models--o--theirs/blobs/abc.incomplete", b"half")
    use = runtime.hub.disk_use()
    assert (use.unfinished_bytes, use.free_bytes > 0) == (200_000, True)
    with filelock.FileLock(lock_path(partial.with_suffix(""))):
        assert runtime.hub.delete_unfinished() == 0
    assert runtime.hub.delete_unfinished() == use.unfinished_bytes + use.downloaded_bytes
    assert list(cache_root().glob("models--*/*/*")) == [theirs]
