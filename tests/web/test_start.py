from playwright.sync_api import expect

from tests.support.server import serve
from tests.web.driving import number, open_tab

# Python runs this before the server's first line.
REPORT_CONNECTIONS = """
import sys

def report(event, arguments):
    if event == "socket.getaddrinfo" or event == "socket.connect" and isinstance(arguments[1], tuple):
        print(event, arguments, file=sys.stderr)

sys.addaudithook(report)
"""


def test_a_visit_logs_no_warning_connects_to_nothing_and_saves_no_flag(page, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(REPORT_CONNECTIONS)
    flags = ["--temperature", 0.2, "--max-new-tokens", 20_000, "--seed", 7]
    with serve(*flags, data_dir=tmp_path / "data", env={"PYTHONPATH": str(tmp_path)}) as server:
        page.goto(server.url)
        page.get_by_role("button", name="Parameters").click()
        expect(number(page, "Temperature")).to_have_value("0.2")
        expect(number(page, "Reply length")).to_have_value("20000")
        expect(page.get_by_label("Seed")).to_have_value("7")
        for tab, content in [("Notebook", "#notebook-text"), ("Model", "#loaders li")]:
            open_tab(page, tab)
            expect(page.locator(content).first).to_be_visible()
        page.wait_for_load_state("networkidle")
        server.process.terminate()
        server.process.wait(60)
        assert [line for line in server.log().splitlines() if server.url not in line] == []
    assert not (tmp_path / "data" / "settings.yaml").exists()
