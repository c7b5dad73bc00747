import anthropic
import httpx
import openai
import pytest

from tests.api.wire import ApiServer, OpenAiSpec
from tests.support.server import serve

N_CTX = 4096


def pytest_configure(config):
    # OpenAI has retired /v1/completions, but local clients have not.
    config.addinivalue_line("filterwarnings", "ignore:deprecated:DeprecationWarning:tests.api")


@pytest.fixture(scope="package")
def server(smollm_gguf, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    (data / "models").mkdir()
    (data / "models" / "smol.gguf").symlink_to(smollm_gguf)
    flags = ("--nowebui", "--api-port", 0, "--model", "smol.gguf", "--n-ctx", N_CTX, "--temperature", 0)
    with serve(*flags, data_dir=data) as server:
        yield ApiServer(server, data)
        assert "Traceback" not in server.log(), server.log()


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=600) as client:
        yield client


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0) as client:
        yield client


@pytest.fixture
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0) as client:
        yield client


@pytest.fixture(scope="package")
def spec(samples):
    return OpenAiSpec(samples / "openai" / "openapi.json")


@pytest.fixture(scope="package", autouse=True)
def no_proxy():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        yield
