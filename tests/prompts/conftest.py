import pytest

from plimsoll.prompts.exchange import prepare_exchange
from plimsoll.prompts.renderer import Renderer
from tests.prompts.exchanges import CHATML, FAMILIES, QUESTION, info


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


@pytest.fixture(scope="session")
def prepare(renderer, request):
    """An exchange on a family's template, on a sample by its name, or on ChatML, which knows no tools."""

    def prepare(family="chatml", messages=(QUESTION,), markers=(), **options):
        template = CHATML
        if family != "chatml":
            template = request.getfixturevalue("sample_templates")[FAMILIES.get(family, family)]
        tokenizer = info(template, control_markers=frozenset(markers))
        return prepare_exchange(renderer, tokenizer, messages, **options)

    return prepare
