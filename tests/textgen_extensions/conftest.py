from contextlib import closing

import pytest

from plimsoll.app import App
from plimsoll.core.folders import Folders
from plimsoll.options.load import LoadOptions
from tests.textgen_extensions.scripts import write_script


@pytest.fixture(scope="package")
def running(smollm_gguf, tmp_path_factory):
    """One App with SmolLM2, and the character Mira."""
    pytest.importorskip("llama_cpp")
    folders = Folders(data=tmp_path_factory.mktemp("data"), cache=Folders.locate().cache)
    with closing(App(folders, None, {"temperature": 0, "max_new_tokens": 8})) as app:
        app.library.characters.save(None, {"name": "Mira", "context": "Mira sails.", "greeting": "Ahoy & hi"})
        app.models.load(str(smollm_gguf), LoadOptions(n_ctx=512, threads=1)).wait_until_ready()
        yield app


@pytest.fixture
def extend(running):
    """Writes a script and switches it on. Unless the test has called it broken, it must last to the end."""
    sound = []

    def switch_on(name, source, broken=False, **files):
        write_script(running.folders.data, name, source, **files)
        running.extensions.switch(name, True)
        extension = running.extensions.named(name)
        if not broken:
            assert extension.problem is None
            sound.append(extension)
        return extension

    yield switch_on
    for extension in running.extensions.chosen():
        running.extensions.switch(extension.name, False)
    assert [each.problem for each in sound if each.problem] == []
