from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.web.markdown import GrowingMarkdown, render_blocks

PIECES = [
    *("word", " ", "    ", "\n", "\n", "\n\n", "\n\n", "\r\n", "\r", "\u2028", "# ", "> ", "- ", "1. ", "2"),
    *("```", "```python\n", "~~~", "`", "*", "---", "===", "|a|b|", "|-|-|", "[x]: ", "[x]", "![", "]("),
    *(")", "https://a.example/", "javascript:x", '"', "<", ">", "<script>", "<img src=x onerror=y>"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def html(text):
    return "".join(render_blocks(text))


def elements(markup):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(markup)
    return found


@given(TEXTS)
def test_a_growing_text_renders_as_the_whole_does(text):
    growing = GrowingMarkdown()
    for end in range(len(text) + 1):
        assert growing.blocks(text[:end]) == render_blocks(text[:end])


@given(TEXTS)
def test_nothing_can_run_or_be_fetched(text):
    harmless = {"class", "type", "data-action", "tabindex", "start", "href", "title", "target", "rel"}
    for tag, attributes in elements(html(text)):
        assert tag not in ("script", "img")
        assert attributes.keys() <= harmless
        assert attributes.get("href", "https://").startswith("https://")


def test_a_text_that_was_replaced_is_rendered_afresh():
    growing = GrowingMarkdown()
    growing.blocks("a\n\nb\n\nc\n\nd")
    assert growing.blocks("e") == ["<p>e</p>"]


@pytest.mark.parametrize(
    "text",
    [
        "$5 or $10",
        "[x](javascript:alert(1))",
        "[x](/health)",
        "![x](data:image/png;base64,AAAA)",
        "[1]: https://a.example/",
    ],
)
def test_what_is_not_safe_markdown_appears_as_typed(text):
    assert html(text) == f"<p>{text}</p>"


def test_a_link_without_an_address_leads_nowhere():
    assert html("[x]() ![y]()") == "<p><a>x</a> <a>Image: y</a></p>"


def test_an_image_becomes_a_link():
    assert elements(html("![cat](https://a.example/c.png)"))[1] == (
        "a",
        {"href": "https://a.example/c.png", "target": "_blank", "rel": "noopener noreferrer"},
    )


def test_code_is_highlighted_if_its_language_is_known_even_before_it_is_closed():
    assert '<span class="hl-k">def</span>' in html("```python\ndef f():")
    assert "<code>List&lt;String&gt;\n</code>" in html("```<nonsense>\nList<String>\n```")
