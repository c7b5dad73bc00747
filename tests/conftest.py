import gc
import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import hypothesis
import pytest
from filelock import FileLock
from hypothesis.internal.conjecture import providers

from plimsoll.core.folders import Folders
from plimsoll.core.work import Work
from plimsoll.options.settings import SettingsStore
from tests.support.tiny_models import TinyModels

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")
# It would also draw the constants of whichever of our modules are imported, so that a seed's examples
# would depend on which tests ran before in the same process.
providers._get_local_constants = providers.Constants

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CACHE = Folders.locate().cache
# Real models are fetched once, into a hub cache that holds none of the developer's own.
TEST_MODELS = CACHE / "test-models"


def pytest_xdist_auto_num_workers(config):
    """Only the whole suite is worth several processes."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return 0 if config.args_source == pytest.Config.ArgsSource.ARGS or cores < 2 else min(cores, 4)


def _keep_to_own_cores(worker, workers):
    """Models take a thread for each core that they may use, and crawl when they have to share them."""
    if hasattr(os, "sched_setaffinity") and (own := sorted(os.sched_getaffinity(0))[worker::workers]):
        os.sched_setaffinity(0, own)


def pytest_configure(config):
    if worker := getattr(config, "workerinput", None):
        _keep_to_own_cores(int(worker["workerid"].removeprefix("gw")), worker["workercount"])
    gc.set_threshold(50_000)  # this process holds every library at once, so each collection is slow
    # Container images often set this, and every child process would then compile our source anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # Tests never free a model, and llama.cpp would abort at exit over one in a residency set of Metal's.
    os.environ["GGML_METAL_NO_RESIDENCY"] = "1"
    os.environ["PLIMSOLL_CACHE_DIR"] = str(CACHE)
    os.environ["HF_HUB_CACHE"] = str(TEST_MODELS / "hub")
    os.environ["OLLAMA_MODELS"] = str(TEST_MODELS / "ollama")


@pytest.fixture(scope="session")
def samples():
    folder = Path(__file__).resolve().parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("needs the sample files in ../shared/samples")
    return folder


@pytest.fixture
def folders(tmp_path):
    return Folders(data=tmp_path / "data", cache=CACHE)


@pytest.fixture
def app(folders):
    from plimsoll.app import App

    with closing(App(folders)) as app:
        yield app


@pytest.fixture(scope="session")
def catalog(tmp_path_factory):
    from plimsoll.catalog import Catalog

    TEST_MODELS.mkdir(parents=True, exist_ok=True)
    folders = Folders(data=tmp_path_factory.mktemp("data"), cache=CACHE)
    return Catalog(folders, SettingsStore(folders.settings))


@pytest.fixture(scope="session")
def smollm_folder(catalog):
    return _fetched(catalog, SMOLLM)


def _fetched(catalog, name):
    with FileLock(TEST_MODELS / "fetching.lock"):
        return catalog.resolve(name, Work()).path


def _kept_gguf(catalog, folder, title, quant, tmp_path_factory):
    kept = TEST_MODELS / f"{title}-{quant}.gguf"
    with FileLock(f"{kept}.lock"):
        if not kept.exists():
            made = catalog.convert(str(folder), tmp_path_factory.mktemp("gguf") / kept.name, quant, Work())
            Path(shutil.move(made.path, kept.with_suffix(".part"))).replace(kept)
    return kept


@pytest.fixture(scope="session")
def smollm_gguf(catalog, smollm_folder, tmp_path_factory):
    return _kept_gguf(catalog, smollm_folder, "SmolLM2-135M-Instruct", "Q8_0", tmp_path_factory)


@pytest.fixture(scope="session")
def minilm_folder(catalog):
    return _fetched(catalog, MINILM)


@pytest.fixture(scope="session")
def minilm_gguf(catalog, minilm_folder, tmp_path_factory):
    return _kept_gguf(catalog, minilm_folder, "all-MiniLM-L6-v2", "F32", tmp_path_factory)


@pytest.fixture(scope="session")
def tiny(catalog, smollm_folder):
    return TinyModels(TEST_MODELS, smollm_folder, catalog)


@pytest.fixture(scope="session")
def smolvlm_folder(catalog):
    return _fetched(catalog, SMOLVLM)


@pytest.fixture(scope="session")
def tiny_seeing(tiny, smolvlm_folder):
    return tiny.seeing("idefics3", smolvlm_folder)
