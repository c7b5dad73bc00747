import pytest

from plimsoll.prompts.renderer import Renderer


@pytest.fixture(scope="session")
def renderer():
    renderer = Renderer()
    yield renderer
    renderer.close()


@pytest.fixture(scope="session")
def sample_templates(samples):
    paths = sorted((samples / "chat-templates").glob("*.jinja"))
    assert paths
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}
