import pytest

from plimsoll.catalog import Catalog, ollama
from plimsoll.options.settings import SettingsStore
from tests.catalog.builders import write_tiny_llama
from tests.catalog.mock_hub import MockHub


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder, so that nobody's own models show up."""
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "OLLAMA_MODELS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(ollama, "SERVICE_STORES", (tmp_path / "service",))
    return home


@pytest.fixture
def own_catalog(folders):
    """Unlike `catalog`, it starts empty in every test."""
    return Catalog(folders, SettingsStore(folders.settings))


@pytest.fixture
def models(folders):
    folders.models.mkdir(parents=True)
    return folders.models


@pytest.fixture
def hub(monkeypatch):
    with MockHub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        for name in ("HF_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield hub


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory, smollm_folder):
    return write_tiny_llama(tmp_path_factory.mktemp("source") / "Tiny Llama {1}", smollm_folder)
