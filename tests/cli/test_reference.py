from pathlib import Path

from plimsoll.cli.reference import options_page


def test_the_reference_page_is_current():
    page = Path(__file__).resolve().parents[2] / "docs" / "options.md"
    assert page.read_text() == options_page(), "run: python -m plimsoll.cli.reference > docs/options.md"
