"""From the hook in the app to a real worker and back."""

from contextlib import closing

import pytest

from plimsoll.app import App
from plimsoll.core.events import Done, Text
from plimsoll.core.folders import Folders
from plimsoll.engine.job import Request
from plimsoll.extension import Context
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.plugins.finding import OWN_FILE
from plimsoll.plugins.logits import submit_with_processors
from tests.conftest import CACHE
from tests.support.processors import processing

HOOK = """
from plimsoll.extension import LogitsProcessor, hook

@hook
def logits_processors(context):
    return [LogitsProcessor({offer})]
"""
SAYS = processing("logits[tokenizer.encode(settings['word'])] += 1000")


@pytest.fixture(scope="module")
def loaded(tmp_path_factory, tiny):
    with closing(App(Folders(tmp_path_factory.mktemp("data"), CACHE), LoadOptions(threads=1))) as app:
        app.models.load(str(tiny.gguf("llama"))).wait_until_ready()
        yield app


@pytest.fixture
def install(loaded):
    name = f"steering_{len(loaded.extensions.found())}"

    def install(source, offer="'steer:make', {'word': context.input}"):
        folder = loaded.extensions.folders["Yours"] / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / OWN_FILE).write_text(HOOK.format(offer=offer))
        (folder / "steer.py").write_text(source)
        loaded.extensions.switch(name, True)
        return loaded.extensions.named(name)

    yield install
    loaded.extensions.switch(name, False)


def reply(app):
    context = Context("api", False, {}, render=lambda messages, options: "", input=" ship")
    request = Request([100, 200], SamplingOptions(temperature=0, max_new_tokens=3))
    *events, last = submit_with_processors(app.extensions, app.models.backend(), request, context)
    assert isinstance(last, Done)
    return "".join(event.text for event in events if isinstance(event, Text))


def test_one_that_fails_is_switched_off_and_works_once_it_is_mended(loaded, install):
    plain = reply(loaded)
    extension = install(processing("print('busy'); settings['wrod']"))
    assert reply(loaded) == plain and not extension.is_running
    assert extension.problem == (
        f"The extension {extension.name} failed in its logits processor steer:make and was switched off. "
        "KeyError: 'wrod' (steer.py, line 4)."
    )
    extension = install(SAYS)
    assert reply(loaded) == " ship ship ship" and extension.is_running


def test_a_missing_requirement_is_named(loaded, install):
    extension = install("import absent_package")
    (extension.found.folder / "requirements.txt").write_text("absent-package>=2")
    assert reply(loaded)
    assert "It needs absent-package>=2" in extension.problem


@pytest.mark.parametrize(
    ("offer", "words"),
    [
        ("'steer:make', {'word': {1}}", "are not JSON: Object of type set"),
        ("'steer:make', {'word': float('nan')}", "are not JSON"),
        ("'steer:make', {'bias': [{5: 1.0}]}", "the key 5 is not a string"),
        ("'steer:make', [1]", "not a dictionary"),
        ("'steer.make'", '"module:name"'),
        ("print", '"module:name"'),
    ],
)
def test_an_offer_that_cannot_travel_fails_in_the_app(loaded, install, offer, words):
    plain = reply(loaded)
    extension = install(SAYS, offer)
    assert reply(loaded) == plain
    assert "failed in its hook logits_processors" in extension.problem and words in extension.problem
