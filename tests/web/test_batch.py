"""The Batch panel, on one server in this process with a tiny model."""

import base64
import csv
import json
import threading
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from plimsoll.app import App
from plimsoll.batches.upload import LARGEST_UPLOAD_BYTES, received
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.load import LoadOptions
from plimsoll.web.batch import RESULTS_ROUTE, run_batch
from tests.conftest import CACHE
from tests.support.waiting import wait_for
from tests.web.driving import number, open_tab
from tests.web.test_page import serving

SAMPLING = {"temperature": 0, "max_new_tokens": 3, "ban_eos_token": True}


@pytest.fixture(scope="module")
def app(tmp_path_factory, tiny):
    with closing(App(Folders(data=tmp_path_factory.mktemp("data"), cache=CACHE))) as app:
        app.settings.change_sampling(SAMPLING)
        app.models.load(str(tiny.gguf("llama")), LoadOptions(n_ctx=256, threads=1))
        yield app


@pytest.fixture(scope="module")
def url(app):
    with serving(app) as url:
        yield url


def open_batch(page, url):
    page.goto(url)
    open_tab(page, "Notebook")
    expect(page.locator("#batch summary")).to_be_in_viewport(ratio=1)
    expect(page.locator("#batch-run")).to_be_hidden()
    page.click("#batch summary")
    expect(page.locator("#batch")).to_contain_text("up to 10 MB")
    return page.locator("#batch .feedback")


def choose_file(page, name, content):
    page.set_input_files("#batch-file", {"name": name, "mimeType": "text/plain", "buffer": content})


def drop_file(page, name, text, times=1):
    page.locator("#batch .drop").evaluate(
        """(zone, [name, text, times]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([text.repeat(times)], name));
            zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [name, text, times],
    )


def download(page):
    with page.expect_download() as caught:
        page.click("#batch-download")
    return caught.value.suggested_filename, caught.value.path().read_text("utf-8-sig")


def test_mistakes_are_named_and_a_dropped_file_runs_past_its_bad_row(page, app, url):
    feedback = open_batch(page, url)
    page.click("#batch-run")
    expect(feedback.get_by_role("alert")).to_contain_text("Choose a file")
    drop_file(page, "large.txt", "x", times=LARGEST_UPLOAD_BYTES + 1)
    expect(feedback.get_by_role("alert")).to_contain_text("large.txt is over 10 MB")
    choose_file(page, "latin.txt", "café au lait".encode("latin-1"))
    page.click("#batch-run")
    expect(feedback.get_by_role("alert")).to_contain_text("latin.txt is not UTF-8")

    drop_file(page, "<b>질문.jsonl", '{"ask": "One,"}\nnot json\n{"ask": "둘,", "max_new_tokens": 1}\n')
    page.get_by_label("Output").select_option("JSONL")
    page.get_by_label("Prompt column").fill("ask")
    page.get_by_label("Rows at once").fill("0")
    page.click("#batch-run")
    expect(feedback.get_by_role("alert")).to_contain_text("batch_rows cannot be")
    page.get_by_label("Rows at once").fill("2")
    page.click("#batch-run")
    expect(feedback.get_by_role("status")).to_contain_text("2 of 3 rows are done. 1 failed.")
    expect(feedback).to_contain_text("<b>질문.jsonl")
    expect(feedback.get_by_role("listitem")).to_contain_text("Line 2: It is not valid JSON")
    name, text = download(page)
    assert name.endswith("질문-results.jsonl")
    results = [json.loads(line) for line in text.splitlines()]
    assert [(row.get("ask"), len(row["token_ids"])) for row in results] == [
        ("One,", 3),
        (None, 0),
        ("둘,", 1),
    ]

    page.locator("#batch").get_by_role("button", name="Parameters").click()
    page.get_by_role("button", name="Advanced").click()
    number(page, "Beams").fill("2")
    wait_for(lambda: app.settings.sampling().num_beams == 2)
    app.settings.change_sampling({"num_beams": 1})


def test_a_batch_outlives_a_reload_gives_its_rows_so_far_and_resumes(page, app, url, monkeypatch, request):
    backend, go_on = app.models.backend(), threading.Event()
    encode = backend.encode
    request.addfinalizer(go_on.set)

    def hold_the_fourth_row(prompt):
        if prompt.text == "Row 3":
            go_on.wait()
        return encode(prompt)

    monkeypatch.setattr(backend, "encode", hold_the_fourth_row)
    prompts = [f"Row {count}" for count in range(6)]
    content = "\n".join(["prompt", *prompts]).encode("utf-16")
    feedback = open_batch(page, url)
    choose_file(page, "rows.csv", content)
    page.get_by_label("Output").select_option("CSV")
    page.get_by_label("Rows at once").fill("1")
    page.click("#batch-run")
    expect(feedback).to_contain_text("2 of 6 rows")

    page.reload()
    open_tab(page, "Notebook")
    expect(feedback.get_by_role("progressbar")).to_have_js_property("value", 2 / 6)
    assert [row["prompt"] for row in csv.DictReader(download(page)[1].splitlines(True))] == prompts[:2]
    stop = app.batches.stop
    monkeypatch.setattr(app.batches, "stop", lambda: (stop(), go_on.set()))
    page.click("#batch-stop")
    expect(feedback.get_by_role("status")).to_contain_text("Stopped")

    expect(page.get_by_label("Rows at once")).to_have_value("1")
    choose_file(page, "rows.csv", content)
    page.click("#batch-run")
    expect(feedback.get_by_role("status")).to_contain_text("6 of 6 rows are done")
    expect(feedback).to_contain_text("Resuming: 2 of 6 rows")
    assert [row["prompt"] for row in csv.DictReader(download(page)[1].splitlines(True))] == prompts


def test_only_the_results_can_be_downloaded_whatever_the_upload_was_named(app, url):
    run_batch(app.batches, '../../a"\r\nb.txt', base64.b64encode(b"One,").decode(), "txt", {})
    wait_for(lambda: not app.batches.view().running)
    output = app.batches.view().output
    assert output.resolve().parents[1] == (app.folders.data / "batches").resolve()
    with httpx.Client(base_url=url, trust_env=False, timeout=180) as client:
        response = client.get(RESULTS_ROUTE)
        assert response.content == output.read_bytes() != b""
        assert (
            response.headers["content-disposition"] == "attachment; filename*=UTF-8''_.._a%22__b-results.txt"
        )
        assert client.get(f"/gradio_api/file={app.folders.settings}").status_code == 403
        output.unlink()
        assert client.get(RESULTS_ROUTE).status_code == 404


def test_an_upload_has_a_limit_and_leaves_nothing_behind():
    with received("한" * 300 + ".csv", b"prompt") as path:
        assert (path.suffix, path.read_bytes()) == (".csv", b"prompt")
    assert not path.parent.exists()
    with pytest.raises(PlimsollError, match="over 10 MB"), received("a", bytes(LARGEST_UPLOAD_BYTES + 1)):
        pass
