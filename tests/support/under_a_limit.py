"""Programs that the tests run inside a control group. Each prints what the user would be told."""

import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.units import MIB
from plimsoll.engine.job import Request
from plimsoll.memory.hardware import read_ram
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from tests.support.waiting import wait_for


def overfill(app, model, limit_file):
    for force in (False, True):
        try:
            app.models.load(model, LoadOptions(n_ctx=131072, threads=1, force=force)).wait_until_ready()
        except PlimsollError as error:
            print(error)


def squeeze(app, model, limit_file):
    """Lowers the group's limit until the mapped weights no longer fit, with the edge still some way off."""
    own = shutil.copy(model, app.folders.data)  # cached pages count against whoever read them first
    with Path(own).open("rb") as file:
        os.fsync(file.fileno())
    backend = app.models.load(own, LoadOptions(n_ctx=512, threads=1, mmap=True))
    backend.wait_until_ready()
    total, available = read_ram()
    Path(limit_file).write_text(str(total - available + 120 * MIB))
    backend.submit(Request([100], SamplingOptions(temperature=0, ban_eos_token=True)))
    wait_for(lambda: "again and again" in app.watch.view().diagnosis, "the diagnosis")
    print(app.watch.view())


if __name__ == "__main__":
    scenario, data, *arguments = sys.argv[1:]
    with closing(App(Folders(data=Path(data), cache=Folders.locate().cache))) as app:
        {"overfill": overfill, "squeeze": squeeze}[scenario](app, *arguments)
