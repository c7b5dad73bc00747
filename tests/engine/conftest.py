from contextlib import ExitStack, closing

import pytest

from plimsoll.app import App
from plimsoll.options.load import LoadOptions


@pytest.fixture
def start(folders, tiny):
    """Starts an App that has the models a.gguf, b.gguf and c.gguf, with memory for `room_for` of them."""
    folders.models.mkdir(parents=True)
    for name in "abc":
        (folders.models / f"{name}.gguf").symlink_to(tiny.gguf("llama"))

    def start(room_for=None, like="a.gguf", queue_limit=128, idle_minutes=0):
        flags = LoadOptions(threads=1)
        if room_for:
            with closing(App(folders)) as app:
                need = app.planner.glance(app.catalog.find(like), flags).cost.total
            flags = flags.updated({"memory_budget": str(int(need * room_for))})
        return stack.enter_context(
            closing(App(folders, flags, idle_minutes=idle_minutes, queue_limit=queue_limit))
        )

    with ExitStack() as stack:
        yield start
