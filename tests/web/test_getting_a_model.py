from playwright.sync_api import expect

from plimsoll.catalog.starters import all_starters
from tests.support.server import serve, worker_pids
from tests.support.waiting import wait_for
from tests.web.driving import GREEDY, QUESTION, choose, number, open_tab, replies


def test_a_message_typed_first_is_answered_by_the_starter(page, newcomer, hub, smollm_gguf):
    page.set_viewport_size({"width": 1000, "height": 500})  # too low for a failure and the offer below it
    page.goto(newcomer.url)
    page.fill("#message", QUESTION)
    page.click("#send")
    expect(page.locator("#composer")).to_contain_text("Choose a model")
    expect(page.locator("#message")).to_have_value(QUESTION)

    # The hub does not have it yet.
    starter = page.locator("[data-starter=smollm2]")
    starter.click()
    expect(replies(page, "failed")).to_contain_text("could not be fetched")
    expect(page.locator("#message")).to_have_value("")
    expect(starter).to_be_visible()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    expect(replies(page, "failed").get_by_role("alert")).to_be_in_viewport(ratio=1)

    source = next(each for each in all_starters() if each.id == "smollm2").sources[0]
    hub.repositories[source.partition(":")[0]] = {"smollm2-Q8_0.gguf": smollm_gguf.read_bytes()}
    hub.faults.append("stall")
    starter.click()
    expect(replies(page, "streaming")).to_contain_text("Downloading")
    expect(replies(page, "streaming")).to_contain_text("%")
    hub.closing.set()  # ends the stall
    expect(replies(page, "done")).to_contain_text("Paris")
    expect(page.locator("#transcript .user .content")).to_have_text([QUESTION])
    expect(starter).to_be_hidden()


def test_download_load_and_unload(page, newcomer, hub, smollm_gguf):
    hub.repositories["ours/small"] = {"small-Q8_0.gguf": smollm_gguf.read_bytes()}
    page.goto(newcomer.url)
    open_tab(page, "Model")
    tasks, loaded = page.locator("#tasks"), page.locator("#loaded")
    expect(page.locator("#models")).to_contain_text("None yet")
    page.click("#load")
    expect(page.locator("#model-options").get_by_role("alert")).to_contain_text("Choose a model")

    page.get_by_label("Repository").fill("ours/missing")
    page.keyboard.press("Enter")
    found = page.locator("#found")
    expect(found.get_by_role("alert")).to_contain_text("no repository ours/missing")
    found.get_by_role("button", name="Close").click()
    expect(found).to_be_empty()

    page.get_by_label("Repository").fill("ours/small")
    page.click("#download button")
    expect(found).to_contain_text("Q8_0")
    hub.faults.append("stall")
    found.get_by_role("button", name="Download").click()
    expect(found).to_contain_text("%")
    found.get_by_role("button", name="Cancel").click()
    expect(found).to_contain_text("Stopped")
    expect(page.locator("#disk li")).to_contain_text("Unfinished downloads")
    found.get_by_role("button", name="Download").click()
    found.get_by_role("button", name="Close").click()  # the download goes on, in the list of tasks
    expect(tasks).to_contain_text("ready to load")
    tasks.get_by_role("button", name="Dismiss").click()
    expect(tasks).to_be_empty()

    expect(page.locator(".model:has(:checked)")).to_contain_text("Q8_0")
    expect(page.locator("#model-options")).to_contain_text("GGUF is llama.cpp's own format")
    expect(page.locator("#option-dtype")).to_be_hidden()
    number(page, "Batch size").fill("0")
    number(page, "Context length").fill("1000")
    choose(page, "Cache type", "q8_0")
    page.click("#load")
    expect(page.locator("#model-options").get_by_role("alert")).to_contain_text("n_batch cannot be 0")
    number(page, "Batch size").fill("64")
    page.click("#load")
    for expected in ("Loaded now", "1,000 tokens", "q8_0"):
        expect(loaded).to_contain_text(expected)

    page.reload()
    open_tab(page, "Model")
    expect(number(page, "Context length")).to_have_value("1000")
    loaded.get_by_role("button", name="Unload").click()
    expect(page.locator("#model-state")).to_have_text("No model")
    wait_for(lambda: not worker_pids(newcomer.process.pid), "the worker's end")


def test_folders_loaders_and_names_with_markup(page, newcomer, smollm_folder, tmp_path):
    folder = tmp_path / "<i>elsewhere"
    folder.mkdir()
    name = "<img src=x onerror=alert(1)> ${1+1} {{x}}"
    (folder / name).symlink_to(smollm_folder)
    (folder / "<b>cut.gguf").write_bytes(b"GGUF")
    page.goto(newcomer.url)
    open_tab(page, "Model")
    field = page.locator("#add-folder input")
    field.fill("/no/<u>such</u>/folder")
    field.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("There is no folder /no/<u>such</u>/folder")
    expect(field).to_have_value("/no/<u>such</u>/folder")

    field.fill(str(folder))
    field.press("Enter")
    expect(page.locator(".model", has_text="<b>cut.gguf")).to_contain_text("cut off")
    expect(page.locator("#model-options h2")).to_have_text(name)
    expect(page.locator("#option-dtype")).to_be_visible()
    expect(page.locator("#option-mlock")).to_be_hidden()
    choose(page, "Loader", "llama.cpp")
    expect(page.locator("#model-options").get_by_role("alert")).to_contain_text(f"{name} is not one")

    choose(page, "Loader", "Automatic")
    page.click("#load")
    expect(page.locator("#model-state")).to_contain_text(name)
    assert page.locator("#shell :is(img, i, u), #models b").count() == 0
    page.locator("#loaded button").click()  # Cancel, unless it has loaded already
    expect(page.locator("#loaded")).to_contain_text("Nothing is loaded")

    page.get_by_role("button", name="Stop looking in").click()
    expect(page.locator("#models")).to_contain_text("None yet")


def test_a_model_named_by_its_path_can_be_loaded_with_other_options(page, smollm_gguf, tmp_path):
    with serve("--model", smollm_gguf, "--n-ctx", 512, *GREEDY, data_dir=tmp_path) as server:
        page.goto(server.url)
        open_tab(page, "Model")
        expect(page.locator("#model-options h2")).to_have_text(smollm_gguf.name)
        expect(number(page, "Context length")).to_have_value("512")
        expect(page.locator("#load")).to_be_enabled()
        # In one go, as two quick clicks arrive on a busy computer.
        automatic = page.locator("#option-n_ctx").get_by_label("Automatic", exact=True)
        automatic.evaluate("box => { box.click(); document.getElementById('load').click(); }")
        expect(page.locator("#loaded")).to_contain_text("4,096 tokens")
        expect(number(page, "Context length")).to_have_value("4096")
        number(page, "Context length").evaluate("""field => {
            field.value = 1024;
            field.dispatchEvent(new Event("input", { bubbles: true }));
            document.getElementById("load").click();
        }""")
        expect(page.locator("#loaded")).to_contain_text("1,024 tokens")
