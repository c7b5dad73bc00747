"""--lora and --mmproj are for the model of --model, however long that takes to find and load."""

import threading
from contextlib import closing

from plimsoll.app import Runtime
from plimsoll.options.load import LoadOptions
from tests.support.waiting import wait_for


def test_another_model_never_gets_them(folders, tiny, monkeypatch):
    folders.models.mkdir(parents=True)
    for name in "ab":
        (folders.models / f"{name}.gguf").symlink_to(tiny.gguf("llama"))
    flags = LoadOptions(lora=("sailor",), lora_scale=0.5, mmproj="eye.gguf", threads=1)
    with closing(Runtime(folders, flags)) as runtime:
        downloaded, resolve = threading.Event(), runtime.catalog.resolve
        monkeypatch.setattr(
            runtime.catalog, "resolve", lambda *asked: downloaded.wait(600) and resolve(*asked)
        )
        named, other = map(runtime.catalog.find, ("a.gguf", "b.gguf"))
        backend = runtime.models.load_flagged("a.gguf")
        meanwhile = runtime.models.options_for(other)
        downloaded.set()
        wait_for(lambda: backend.status().facts)
        assert meanwhile.given() == runtime.models.options_for(other).given() == {"threads": 1}
        assert runtime.models.options_for(named).given() == flags.given()
