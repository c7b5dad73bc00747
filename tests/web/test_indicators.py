"""The header's indicators, the chart and the diagnosis, on one server in this process."""

import re
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from plimsoll.app import App
from plimsoll.core.folders import Folders
from plimsoll.core.units import GIB, MIB
from plimsoll.engine.watch import Watch, WatchView
from plimsoll.memory.samples import GpuSample
from plimsoll.options.load import LoadOptions
from plimsoll.web.live.history import HistoryFeed
from plimsoll.web.live.indicators import indicators
from tests.conftest import CACHE
from tests.support.series import LINUX, MAC, SWAPPING, series, spell
from tests.web.driving import open_tab
from tests.web.test_page import serving


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with closing(App(Folders(data=tmp_path_factory.mktemp("data"), cache=CACHE))) as app:
        yield app


@pytest.fixture(scope="module")
def url(app):
    with serving(app) as url:
        yield url


@pytest.fixture
def feed(app, monkeypatch):
    """Shows the page another computer's samples."""
    with closing(Watch(app.engine, app.models, app.planner)) as watch:
        monkeypatch.setattr(app, "watch", watch)

        def feed(*spells):
            samples = series(*spells)
            watch.observe(samples)
            monkeypatch.setattr(app, "monitor", SimpleNamespace(history=samples, latest=samples[-1]))

        yield feed


def test_a_mac_that_starts_swapping_shows_in_the_header_the_details_and_the_chart(page, url, feed):
    mac = replace(MAC, gpus=(GpuSample("<b>M2 Pro", None, GIB, 0.4),))
    calm = spell(20, mac, tokens_per_second=18.2)
    feed(calm)
    page.goto(url)
    memory = page.locator("#memory")
    for figure in ("RAM 13.0", "Swap 0.0 GiB", "Model 8.0 GiB", "GPU 1.0 GiB · 40%", "18.2 tokens/s", "Fine"):
        expect(memory.get_by_text(figure)).to_be_visible()
    memory.click()
    page.get_by_role("button", name="Show the last minutes").click()
    expect(page.locator("#history svg").last).to_be_in_viewport(ratio=1)
    swap = page.locator("#history path[data-line=swap]")
    expect(swap).to_have_attribute("d", re.compile(r"^M(\S+ 100\.0L){19}300\.0 100\.0$"))

    feed(calm, spell(10, mac, **SWAPPING, pressure="warning", page_ins=30 * MIB, tokens_per_second=0.06))
    expect(swap).to_have_attribute("d", re.compile(r"^M(\S+ 100\.0L){20}(\S+ 81\.3L){9}300\.0 81\.3$"))
    levels, traffic = page.locator("#history").get_by_role("img").all()
    expect(levels).to_have_accessible_name(re.compile("RAM in use: 15.5 GiB now.* Swap: 3.0 GiB now"))
    expect(traffic).to_have_accessible_name(re.compile("disk: 30 MiB/s now.* Swap traffic: 200 MiB/s now"))
    expect(memory).to_contain_text("Pressure warning")

    page.set_viewport_size({"width": 390, "height": 700})
    for figure in ("RAM 15.5", "Swap 3.0 GiB", "0.06 tokens/s", "Swapping"):
        expect(memory.get_by_text(figure)).to_be_in_viewport(ratio=1)
    last_tab, figures = page.get_by_role("tab").last, memory.bounding_box()
    expect(last_tab).to_be_in_viewport(ratio=1)
    assert figures["y"] + figures["height"] <= last_tab.bounding_box()["y"]
    memory.click()
    details = page.locator("#memory-details")
    for figure in ("<b>M2 Pro", "1.0 GiB in use, 40% busy", "8.0 GiB in RAM", "Warning"):
        expect(details.get_by_text(figure)).to_be_in_viewport(ratio=1)
    page.keyboard.press("Escape")
    expect(details).to_be_hidden()


def test_a_full_context_is_named_on_every_tab_and_cured_by_its_button(page, app, url, tiny):
    app.settings.change_sampling({"temperature": 0, "max_new_tokens": 8, "ban_eos_token": True})
    app.models.load(str(tiny.gguf("llama")), LoadOptions(n_ctx=256, threads=1, rope_scaling="linear"))
    page.goto(url)
    open_tab(page, "Notebook")
    page.fill("#notebook-text", " one" * 230)
    page.click("#notebook-continue")
    banner = page.locator("#diagnosis")
    for tab in ("Notebook", "Chat", "Model"):
        open_tab(page, tab)
        expect(banner.get_by_text("The context is nearly full")).to_be_in_viewport()
    expect(page.locator("#memory")).to_contain_text("tokens/s")

    banner.get_by_role("button", name="Reload with a context of 512 tokens").click()
    expect(banner.get_by_role("progressbar")).to_be_visible()
    expect(banner).to_have_text(re.compile(r"Before: [\d.]+ tokens/s .* After: [\d.]+ tokens/s"))
    assert [status.model.n_ctx for status in app.engine.statuses()] == [512]
    banner.get_by_role("button", name="Dismiss").click()
    expect(banner).to_be_empty()

    app.models.backend().rest("It was idle.")
    expect(page.locator("#model-state")).to_contain_text("Resting")
    expect(page.locator("#model-state")).to_have_attribute("title", "It was idle.")
    app.models.unload()


def test_cards_are_summed_in_the_header_and_named_in_the_details():
    cards = (GpuSample("First", 12 * GIB, 9 * GIB, 0.9), GpuSample("Second", 8 * GIB, GIB, None))
    view = indicators(replace(LINUX, swap_total=0, model=None, gpus=cards), WatchView())
    assert [(gauge["label"], gauge["value"], gauge["fraction"]) for gauge in view["gauges"]] == [
        ("RAM", "11.0", 0.69),
        ("Swap", "none", 0),
        ("GPU", "10.0 GiB · 90%", 0.5),
    ]
    assert view["details"][2:] == [
        ("First", "9.0 GiB of 12.0 GiB in use, 90% busy"),
        ("Second", "1.0 GiB of 8.0 GiB in use"),
    ]


def test_the_chart_is_sent_each_sample_once_and_only_while_it_is_in_view():
    samples = series(spell(3, LINUX))
    feed = HistoryFeed(lambda: samples)

    def sent():
        news = feed.poll()
        return news and (news["afresh"], [point["time"] for point in news["points"]])

    assert sent() is None
    feed.follow(True)
    assert sent() == (True, [0, 1, 2])
    assert sent() is None
    samples.append(replace(LINUX, time=3))
    assert sent() == (False, [3])
    feed.follow(False)
    samples.append(replace(LINUX, time=4))
    assert sent() is None
    feed.follow(True)
    assert sent() == (True, [0, 1, 2, 3, 4])
