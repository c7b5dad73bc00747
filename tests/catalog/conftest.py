from contextlib import closing

import pytest

from plimsoll.app import Runtime
from plimsoll.catalog import Catalog, ollama
from plimsoll.options.load import LoadOptions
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
    monkeypatch.delenv("HF_TOKEN_PATH", raising=False)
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
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield hub


@pytest.fixture
def quick_hub(hub, home, monkeypatch):
    """The mock hub, asked from this process: each child takes a second to import huggingface_hub."""
    from huggingface_hub import constants

    from plimsoll.catalog.hub import client as hub_client
    from plimsoll.catalog.hub import hub_download

    class InProcess:
        def __init__(self, factory, token, role):
            self._client = hub_client.HubClient(token)

        def call(self, method, *arguments, timeout):
            return getattr(self._client, method)(*arguments)

        def close(self):
            self._client = None

    def download(target, *arguments, work, role):
        return hub_download.download(*arguments, work)

    monkeypatch.setattr("plimsoll.catalog.hub.remote.Service", InProcess)
    monkeypatch.setattr("plimsoll.catalog.catalog.run_subtask", download)
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(home / ".cache/huggingface/token"))
    monkeypatch.setattr(constants, "HF_STORED_TOKENS_PATH", str(home / ".cache/huggingface/stored_tokens"))
    template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    return hub


@pytest.fixture
def runtime(folders):
    with closing(Runtime(folders, LoadOptions(memory_budget="6GiB"))) as runtime:
        yield runtime


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory, smollm_folder):
    return write_tiny_llama(tmp_path_factory.mktemp("source") / "Tiny Llama {1}", smollm_folder)
