import os
import shutil
from contextlib import closing
from pathlib import Path

import hypothesis
import pytest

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

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CACHE = Folders.locate().cache
# Real models are fetched once, into a hub cache that holds none of the developer's own.
TEST_MODELS = CACHE / "test-models"


def pytest_configure():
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

    folders = Folders(data=tmp_path_factory.mktemp("data"), cache=CACHE)
    return Catalog(folders, SettingsStore(folders.settings))


@pytest.fixture(scope="session")
def smollm_folder(catalog):
    return catalog.resolve(SMOLLM, Work()).path


def _kept_gguf(catalog, folder, title, quant, tmp_path_factory):
    kept = TEST_MODELS / f"{title}-{quant}.gguf"
    if not kept.exists():
        made = catalog.convert(str(folder), tmp_path_factory.mktemp("gguf") / kept.name, quant, Work())
        Path(shutil.move(made.path, kept.with_suffix(f".{os.getpid()}"))).replace(kept)
    return kept


@pytest.fixture(scope="session")
def smollm_gguf(catalog, smollm_folder, tmp_path_factory):
    return _kept_gguf(catalog, smollm_folder, "SmolLM2-135M-Instruct", "Q8_0", tmp_path_factory)


@pytest.fixture(scope="session")
def minilm_folder(catalog):
    return catalog.resolve(MINILM, Work()).path


@pytest.fixture(scope="session")
def minilm_gguf(catalog, minilm_folder, tmp_path_factory):
    return _kept_gguf(catalog, minilm_folder, "all-MiniLM-L6-v2", "F32", tmp_path_factory)


@pytest.fixture(scope="session")
def tiny(catalog, smollm_folder):
    return TinyModels(TEST_MODELS, smollm_folder, catalog)
