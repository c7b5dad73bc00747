"""The Model tab's list, load form and plan. One server in this process serves them all."""

import re
from contextlib import closing
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from plimsoll.app import App
from plimsoll.core.folders import Folders
from plimsoll.options.load import LoadOptions
from tests.support.computers import RTX_3060
from tests.support.sparse_gguf import F32, write_13b, write_llama, write_sparse
from tests.web.driving import choose, number, open_tab
from tests.web.test_page import serving


@pytest.fixture(scope="module")
def app(tmp_path_factory, smollm_gguf):
    folders = Folders(data=tmp_path_factory.mktemp("data"), cache=Folders.locate().cache)
    folders.models.mkdir(exist_ok=True)
    (folders.models / "small.gguf").symlink_to(smollm_gguf)
    write_13b(folders.models / "13b.gguf")
    write_llama(folders.models / "moe.gguf", 48, 2048, 768, 32, 4, context=32768, experts=128)
    settings = {"block_count": 1, "context_length": 512}
    write_sparse(folders.models / "odd.gguf", "nonesuch", settings, {"token_embd.weight": ((32, 32), F32)})
    with closing(App(folders, LoadOptions(threads=1, memory_budget="12GiB"))) as app:
        yield app


@pytest.fixture(scope="module")
def url(app):
    with serving(app) as url:
        yield url


@pytest.fixture
def tab(page, app, url):
    page.goto(url)
    open_tab(page, "Model")
    yield page
    app.engine.close()
    app.settings.update(last_model=None, models={})


def row(page, name):
    return page.locator(".model", has=page.get_by_text(name, exact=True))


def pick(page, name):
    row(page, name).click()
    expect(page.locator("#advice")).to_contain_text(name)


def slider(page, label):
    return page.get_by_label(f"range slider for {label}")


def legend(page, part):
    return page.locator(f".legend [data-part={part}] dd")


def test_the_list_is_searched_and_the_bar_follows_a_drag(tab, app):
    expect(row(tab, "13b.gguf")).to_contain_text(
        re.compile("Fits.*GGUF.*Q4_K_M.*7.3 GiB.*16,384 tokens.*folder")
    )
    expect(row(tab, "moe.gguf")).to_contain_text("Too big")
    tab.get_by_label("Filter the list").fill("nothing like it")
    expect(tab.locator("#no-match")).to_be_visible()
    tab.get_by_label("Filter the list").fill("q4_k 13B")
    expect(tab.locator(".model:visible .choice-name")).to_have_text(["13b.gguf"])

    pick(tab, "13b.gguf")
    context = slider(tab, "Context length")
    expect(context).to_have_attribute("max", "16384")
    expect(context).to_have_value("4096")
    expect(tab.locator("#option-cache_type")).to_contain_text("The plan chose: f16")
    expect(legend(tab, "cache")).to_have_text("3.1 GiB")
    expect(tab.locator("#option-force")).to_be_hidden()

    tab.set_viewport_size({"width": 390, "height": 700})
    context.hover()
    tab.mouse.down()
    tab.mouse.move(389, context.bounding_box()["y"], steps=4)
    expect(legend(tab, "cache")).to_have_text("12.5 GiB")  # with the button still held
    tab.mouse.up()
    expect(tab.locator("#plan")).to_contain_text("Too big")
    expect(tab.locator("#plan")).to_contain_text("Load line: 12.0 GiB")
    line, over = tab.evaluate(
        "['.load-line', '.pool .overflow'].map(each => document.querySelector(each).getBoundingClientRect())"
    )
    assert line["left"] == pytest.approx(over["left"], abs=2)
    assert line["right"] + 20 < over["right"] <= 390

    choose(tab, "RoPE scaling", "yarn")
    expect(tab.locator(".pool-bar")).to_be_in_viewport(ratio=1)
    expect(context).to_have_attribute("max", "65536")
    tab.click("#load")
    expect(tab.locator("#loaded")).to_contain_text("13b.gguf does not fit")
    expect(tab.locator("#loaded .alternative", has_text="q4_0 cache")).to_contain_text("loss of quality")
    assert app.engine.current() is None

    number(tab, "Context length").fill("131072")
    expect(context).to_have_value("131072")

    open_tab(tab, "Chat")
    expect(tab.locator("#welcome").get_by_role("alert")).to_have_text(
        re.compile("^13b.gguf does not fit.*be had.$")
    )
    tab.get_by_role("button", name="See what would fit").click()
    expect(tab.locator("#loaded .alternative").first).to_be_visible()


def test_alternatives_and_the_override_load_it(tab, app):
    loaded = tab.locator("#loaded")
    pick(tab, "small.gguf")
    tab.locator("#model-options").get_by_role("button", name="Advanced").click()
    tab.get_by_label("Memory budget").fill("300MiB")
    number(tab, "Context length").fill("8192")
    tab.locator("#advice .alternative", has_text="q4_0 cache").click()
    expect(loaded).to_contain_text(re.compile("Loaded now.*8,192 tokens.*q4_0"))
    expect(tab.get_by_role("combobox", name="Cache type")).to_have_value("q4_0")

    choose(tab, "Cache type", "f16")
    expect(tab.locator("#plan")).to_contain_text("Too big")
    tab.click("#load")
    expect(loaded.locator("[data-state=failed]")).to_contain_text("does not fit")
    expect(loaded.locator("[data-state=ready]")).to_contain_text("q4_0")
    loaded.locator(".alternative", has_text="q8_0 cache").click()
    expect(loaded.locator("[data-state=ready]")).to_contain_text("q8_0")
    expect(tab.get_by_role("combobox", name="Cache type")).to_have_value("q8_0")

    tab.get_by_label("Memory budget").fill("100MiB")
    tab.get_by_label("Load anyway").check()
    tab.click("#load")
    expect(loaded.locator("[data-state=ready]")).to_contain_text("does not fit")
    assert app.settings.current.models["small.gguf"]["force"] is True


def test_a_change_waits_for_a_reload_and_a_failed_load_has_a_way_back(tab, app):
    loaded, context = tab.locator("#loaded"), tab.locator("#option-n_ctx")
    pick(tab, "small.gguf")
    number(tab, "Context length").fill("512")
    tab.click("#load")
    expect(loaded).to_contain_text(re.compile("Layers on the GPU0 of 31.*512 tokens"))
    expect(tab.locator("#load")).to_have_text("Reload")
    expect(tab.locator(".reload")).to_have_count(0)

    slider(tab, "Context length").press("ArrowRight")
    expect(context).to_contain_text("Applies on reload. Now: 512")
    expect(loaded).to_contain_text("512 tokens")
    context.get_by_role("button", name="Reload").click()
    expect(loaded).to_contain_text("768 tokens")
    expect(tab.locator(".reload")).to_have_count(0)

    pick(tab, "odd.gguf")
    expect(context.get_by_label("Automatic", exact=True)).to_be_checked()
    tab.click("#load")
    expect(loaded.get_by_role("alert")).to_contain_text("nonesuch")
    pick(tab, "small.gguf")
    expect(number(tab, "Context length")).to_have_value("768")
    loaded.get_by_role("button", name="Go back to small.gguf").click()
    expect(loaded).to_contain_text(re.compile("Loaded now.*small.gguf.*768 tokens"))

    app.engine.current().rest("It was idle.")
    expect(loaded).to_contain_text(re.compile("Resting.*small.gguf.*It was idle."))


def test_only_controls_that_can_do_something_are_offered(tab, app, smollm_folder, monkeypatch):
    pick(tab, "13b.gguf")
    expect(tab.locator("#option-mlock")).to_be_visible()
    state = app.loaders.state
    monkeypatch.setattr(
        app.loaders, "state", lambda name: replace(state(name), devices=("cuda",), pending=False)
    )
    monkeypatch.setattr("plimsoll.engine.planner.refresh_hardware", lambda hardware: RTX_3060)
    tab.locator("#model-options").get_by_role("button", name="Advanced").click()
    pick(tab, "moe.gguf")
    expect(tab.locator("#option-n_cpu_moe")).to_be_visible()
    pick(tab, "13b.gguf")
    expect(tab.locator("#option-n_cpu_moe")).to_be_hidden()
    expect(slider(tab, "GPU layers")).to_have_attribute("max", "41")
    number(tab, "GPU layers").fill("20")
    expect(tab.locator("#plan")).to_contain_text("20 of 41 layers on the GPU")
    expect(tab.locator(".pool-head span")).to_contain_text(["Memory", "RTX 3060"])

    trials = []

    def refuse(loaders, loader, option):
        trials.append(option)
        return "It needs <b>bits</b> and more."

    monkeypatch.setattr("plimsoll.engine.load_choices.why_unavailable", refuse)
    name = app.catalog.find(str(smollm_folder)).name
    pick(tab, name)
    tab.get_by_label("4-bit").click()
    expect(tab.locator("#option-load_in_4bit")).to_contain_text("It needs <b>bits</b> and more.")
    pick(tab, "13b.gguf")
    pick(tab, name)
    expect(tab.get_by_label("4-bit")).to_be_disabled()
    expect(tab.get_by_label("4-bit")).not_to_be_checked()
    assert trials == ["load_in_4bit"]


def test_a_model_that_a_request_loaded_is_shown_and_can_be_unloaded(tab, app):
    app.models.use("small.gguf").release()
    guests = tab.locator("#guests")
    expect(guests).to_contain_text(re.compile(r"small\.gguf.*Context of 4,096 tokens"))
    expect(tab.locator("#loaded")).to_contain_text("Nothing is loaded")
    guests.get_by_role("button", name="Unload small.gguf").click()
    expect(guests).to_be_hidden()
    assert app.engine.workers() == []
