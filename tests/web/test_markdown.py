import re
from html import unescape
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.web.markdown import GrowingMarkdown, render_blocks

PIECES = [
    *("word", " ", "    ", "\n", "\n", "\n\n", "\n\n", "\r\n", "\r", "\u2028", "# ", "> ", "- ", "1. ", "2"),
    *("```", "```python\n", "~~~", "`", "*", "---", "===", "|a|b|", "|-|-|", "[x]: ", "[x]", "![", "]("),
    *(")", "https://a.example/", "javascript:x", '"', "<", ">", "<script>", "<img src=x onerror=y>"),
    *("$$", "$$", "$", "\\(", "\\)", "\\[", "\\]", "x^2"),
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
    harmless |= {"display", "stretchy"}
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
        "$x$, or $$ to $$$",
        "$$x^2",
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


def test_tags_appear_as_typed():
    assert html("<b>List<String>") == "<p>&lt;b&gt;List&lt;String&gt;</p>"


@pytest.mark.parametrize(
    ("text", "display"),
    [
        (r"So \(a_1 * b_1 * x^2\).", "inline"),
        (r"So $$x^2$$ it is.", "block"),
        ("So:\n\\[\nx^2\n- y\n=\nz\n\\]\nThen", "block"),
        ("1. So:\n   $$\n   x^2\n   + y\n   $$", "block"),
        (r"\[\begin{aligned} a &= x^2 \\ &= b \end{aligned}\]", "block"),
    ],
)
def test_maths_is_typeset(text, display):
    markup = html(text)
    assert f'<math display="{display}">' in markup and "<msup><mi>x</mi><mn>2</mn></msup>" in markup
    assert not re.search(r"<(ul|em|h1)>|[\\$&]", markup)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"`\(x\)`", r"<code>\(x\)</code>"),
        (r"See \[1\].", "See [1]."),
        (r"\(x^\)", r"<code>\(x^\)</code>"),
        (r"\(\def\a{\a\a}\a\)", r"<code>\(\def\a{\a\a}\a\)</code>"),
        (r"\(\text{<b>&lt;}\)", "<mtext>&lt;b&gt;&amp;lt;</mtext>"),
        (r"\(\mathbb{R} \mathbf{v}\)", ">ℝ</mi>"),
    ],
)
def test_what_is_not_maths_stays_text(text, shown):
    assert shown in html(text)


LATEX = [
    *("x", "{", "}", "{", "}", "^", "_", "&", "\\\\", '"', "<img src=x>", "&#x3c;", "{999em}", r"\frac"),
    *(r"\text", r"\href{https://a.example/}", r"\style{position:fixed}", r"\class{banner}", r"\hspace"),
    *(r"\unicode{x3c}", r"\unicode{xd800}", r"\color{red}", r"\left", r"\begin{matrix}", r"\end{matrix}"),
]


@given(st.lists(st.sampled_from(LATEX), min_size=1, max_size=8).map("".join))
def test_a_formula_makes_nothing_but_mathml(latex):
    markup = html(f"\\({latex}\\)")
    markup.encode()
    for tag, attributes in elements(markup):
        assert tag in ("p", "code") or tag.startswith("m")
        assert not attributes.keys() & {"href", "style", "class", "id", "src"}
        assert "999em" not in attributes.values()


def test_bare_json_is_shown_as_code():
    text = '{\n  "a": "*b* \\\\ c"\n}'
    code, prose = render_blocks(f'{text}\n\n["Title"](https://a.example/)')
    assert unescape(re.sub("<[^>]*>", "", code.partition("<pre")[2].partition(">")[2])).strip() == text
    assert prose.startswith("<p><a ")


def test_a_deep_list_does_not_swallow_what_follows():
    shown = html("".join(f"{'  ' * depth}- level {depth}\n" for depth in range(15)) + "\nThe end")
    assert "level 14" in shown
    assert shown.endswith("<p>The end</p>")
