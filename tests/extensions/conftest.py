from contextlib import closing

import pytest

from plimsoll.app import App
from plimsoll.core.folders import Folders
from plimsoll.options.load import LoadOptions
from tests.support.extensions import write_extension


@pytest.fixture(scope="module")
def running(smollm_gguf, tmp_path_factory):
    """One App with SmolLM2, for all of a file's tests."""
    folders = Folders(data=tmp_path_factory.mktemp("data"), cache=Folders.locate().cache)
    with closing(App(folders, None, {"temperature": 0, "max_new_tokens": 10})) as app:
        app.models.load(str(smollm_gguf), LoadOptions(n_ctx=512, threads=1)).wait_until_ready()
        yield app


@pytest.fixture
def extend(running):
    """Writes an extension and switches it on, until the test ends."""

    def switch_on(name, source):
        write_extension(running.folders.data, name, source)
        running.extensions.switch(name, True)
        return running.extensions.named(name)

    yield switch_on
    for extension in running.extensions.chosen():
        running.extensions.switch(extension.name, False)
