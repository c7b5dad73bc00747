import ast
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_of(page):
    """Each relative one, as a file and an anchor."""
    for token in tokens_of(page):
        for child in token.children or ():
            address = child.attrGet("href") or child.attrGet("src")
            if address and not re.match(r"[a-z]+:", address):
                name, _, anchor = address.partition("#")
                yield (page.parent / name).resolve() if name else page, anchor


def anchors_of(page):
    """As GitHub makes them."""
    tokens = tokens_of(page)
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {target for target, _ in links_of(README)} == {README}


def texts_of_the_product():
    yield (ROOT / "start.sh").read_text(encoding="utf-8")
    for folder in ("modules", "install", "extensions"):
        for path in (*(ROOT / folder).rglob("*.js"), *(ROOT / folder).rglob("*.css")):
            yield path.read_text(encoding="utf-8")
        for path in (ROOT / folder).rglob("*.py"):
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                    yield node.value


def test_troubleshooting_quotes_words_that_the_product_has():
    quotes = re.findall(r'"([^"\n]+)"', (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8"))
    product = "\n".join(texts_of_the_product())
    assert quotes
    assert [quote for quote in quotes if quote not in product] == []
