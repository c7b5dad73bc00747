import re

from playwright.sync_api import expect

from plimsoll.options.load import LoadOptions
from plimsoll.tuning import search
from tests.support.waiting import wait_for
from tests.tuning.rigging import rig
from tests.web.driving import number, open_tab, press, serious_violations
from tests.web.test_page import serving


def test_tune_plots_keeps_and_undoes_and_perplexity_is_measured(page, app, tiny, monkeypatch):
    monkeypatch.setattr(search, "TUNED_OPTIONS", ("n_batch",))
    rig(monkeypatch)
    app.models.load(str(tiny.gguf("llama")), LoadOptions(threads=1))
    with serving(app) as url:
        page.goto(url)
        open_tab(page, "Model")
        card = page.locator("#tune")
        press(card, "Tune")
        expect(card.get_by_role("status")).to_contain_text("Kept for this model. Batch size: 32 (was 512).")
        rows = card.get_by_role("table", name="Batch size").locator("tbody tr")
        expect(rows).to_have_text(["32best20020.0", "512before10020.0"])
        longer, shorter = (row.locator(".length").first.bounding_box()["width"] for row in rows.all())
        assert round(longer / shorter, 1) == 2
        expect(number(page, "Batch size")).to_have_value("32")

        card.get_by_text("Perplexity", exact=True).click()
        press(card, "Measure")
        expect(card.get_by_role("alert")).to_contain_text("Paste a text")
        page.fill("#perplexity-text", "The ship lay at the quay.")
        press(card, "Measure")
        expect(card.locator(".scores li")).to_have_text(re.compile(r"llama\.gguf.*tokens[\d,.]+ ± [\d,.]+$"))
        assert serious_violations(page, "#tune") == []

        press(card, "Undo")
        expect(number(page, "Batch size")).to_have_value("512")
        wait_for(lambda: list(app.settings.current.models.values()) == [{"threads": 1}])
