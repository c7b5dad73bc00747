"""The guard around the listeners of an extension's UI, without a browser."""

import asyncio

import gradio as gr
import pytest
from gradio.state_holder import SessionState

from plimsoll.web.extension_views import ExtensionViews
from tests.support.extensions import write_extension

SOURCE = """
    import asyncio

    import gradio as gr

    def cancel():
        raise asyncio.CancelledError

    async def await_the_cancelled():
        task = asyncio.create_task(asyncio.sleep(600))
        task.cancel()
        await task

    async def wait():
        await asyncio.sleep(600)

    def crash():
        1 / 0

    def outer():
        gr.render()(inner)

    def inner():
        gr.Button().click(crash, js="() => { alert(")

    counts = [1]

    def computed():
        return counts.pop()

    def build():
        gr.Number(computed)
        for each in (cancel, await_the_cancelled, wait):
            gr.Button().click(each)
        gr.render()(outer)

    @hook
    def views():
        return [View("Fragile", build)]
"""


@pytest.fixture
def extension(app):
    write_extension(app.folders.data, "fragile", SOURCE)
    app.extensions.start(["fragile"])
    return app.extensions.named("fragile")


@pytest.fixture
def run(app, extension):
    """Runs a listener, named by its function, for one visitor."""
    with gr.Blocks() as page:
        (views := ExtensionViews(app.extensions, page)).add("tab")
    views.adopt_computed_values()
    state = SessionState(page)

    def run(name):
        named = {(each.renderable or each).fn.__name__: each for each in state.blocks_config.fns.values()}
        return page.process_api(named[name], [], state)

    return run


@pytest.mark.parametrize("name", ["cancel", "await_the_cancelled"])
def test_a_cancellation_of_its_own_making_is_its_fault(run, extension, name):
    with pytest.raises(gr.Error, match=r"fragile failed in its UI.*CancelledError"):
        asyncio.run(run(name))
    assert not extension.is_running


def test_a_listener_that_is_cancelled_from_outside_is_not_at_fault(run, extension):
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(run("wait"), 0.05))
    assert extension.is_running


def test_a_listener_that_a_render_makes_is_guarded_too(run, extension):
    asyncio.run(run("outer"))
    (made,) = asyncio.run(run("inner"))["render_config"]["dependencies"]
    assert "runListener" in made["js"] and made["api_visibility"] == "private"
    with pytest.raises(gr.Error, match=r"fragile failed in its UI.*ZeroDivisionError"):
        asyncio.run(run("crash"))
    assert not extension.is_running


def test_a_value_that_is_a_function_is_guarded_too(run, extension):
    with pytest.raises(gr.Error, match=r"fragile failed in its UI.*IndexError"):
        asyncio.run(run("computed"))
    assert not extension.is_running
