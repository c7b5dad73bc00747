"""Without --model, --lora is for the first model that loads with it, though others start meanwhile."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from plimsoll.app import Runtime
from plimsoll.options.load import LoadOptions
from tests.support.waiting import wait_for


def test_one_of_several_gets_it_and_one_that_it_does_not_fit_passes_it_on(
    runtime, plain, tiny, smollm_gguf, tmp_path
):
    folders = replace(runtime.folders, data=tmp_path)
    folders.models.mkdir()
    for name in "ab":
        shutil.copyfile(tiny.gguf("llama"), folders.models / f"{name}.gguf")
    flags = LoadOptions(lora=(str(plain),), threads=1, n_ctx=256)
    with closing(Runtime(folders, flags)) as own, ThreadPoolExecutor(2) as clients:
        unfit = own.models.load(str(smollm_gguf))
        wait_for(lambda: unfit.status().facts)
        leases = clients.map(own.models.use, ["a.gguf", "b.gguf"])
        assert sorted(len(lease.model.facts.adapters) for lease in leases) == [0, 1]
        assert "does not fit" in unfit.status().error
