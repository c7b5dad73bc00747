import gzip
import io
import random
import signal
import zipfile

import docx as python_docx
import psutil
import pytest

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.work import Work
from plimsoll.documents.reading import apart, limits, read_document, read_file
from tests.documents.files import SCAN, archive, docx, pdf, run


def parsed(kind, data):
    """In this process, which is quicker."""
    return apart.parser_of(kind)(f"file.{kind}", data, None, Work())


def test_a_pdf_knows_the_page_of_each_word(samples):
    document = read_file(samples / "documents" / "alice.pdf")
    assert (len(document.page_starts), document.notices) == (69, ())
    assert document.pages(0, 10) == (1, 1)
    assert document.pages(0, len(document.text)) == (1, 69)
    assert document.text[: document.page_starts[1]].endswith("ALICE'S ADVENTURES\nIN WONDERLAND\n\n")


def test_columns_are_read_in_turn_and_broken_words_are_mended(samples):
    text = " ".join(parsed("pdf", (samples / "documents" / "multicolumn.pdf").read_bytes()).text.split())
    assert "Ut purus elit, vestibulum ut, placerat ac, adipiscing vitae, felis." in text


def test_scanned_pages_are_named_and_blank_ones_keep_their_numbers():
    document = parsed(
        "pdf", pdf("First.", SCAN, (SCAN, "3"), "", "Fifth.", SCAN, (SCAN, "Recognised. " * 10))
    )
    assert document.notices == ("3 of 7 pages are scanned or only a picture, and were not read: 2–3, 6.",)
    fifth = document.text.index("Fifth.")
    assert document.pages(fifth, fifth + 6) == (5, 5)
    assert "Recognised." in document.text


@pytest.mark.parametrize(
    ("name", "cause"),
    [("imagemagick-images.pdf", "is scanned"), ("libreoffice-writer-password.pdf", "is locked")],
)
def test_a_pdf_that_cannot_be_read_says_why(samples, name, cause):
    with pytest.raises(PlimsollError, match=f"^{name} {cause}"):
        read_file(samples / "documents" / name)


def test_a_cut_off_pdf_never_passes_for_whole():
    whole = pdf("One.", "Two.", "Three.")
    for size in range(10, len(whole) - 7, 37):
        try:
            said = " ".join(parsed("pdf", whole[:size]).notices)
        except PlimsollError as error:
            said = str(error)
        assert "damaged" in said


@pytest.mark.parametrize(("blow", "cause"), [(signal.SIGSEGV, "SIGSEGV"), (signal.SIGSTOP, "no progress")])
def test_a_reader_that_crashes_or_hangs_is_only_an_error(monkeypatch, blow, cause):
    before = set(psutil.Process().children())
    struck = []

    def strike(stage):
        if not struck:
            struck.extend(set(psutil.Process().children()) - before)
            struck[0].send_signal(blow)
            monkeypatch.setattr(apart, "STALL_SECONDS", 0.2)

    with pytest.raises(PlimsollError, match=f"^long.pdf seems to be damaged.*{cause}"):
        read_document("long.pdf", pdf(*["Words.\n" * 70] * 1500), work=Work(strike))
    assert not struck[0].is_running()


def test_a_reader_is_held_to_its_memory_and_can_be_stopped(monkeypatch):
    work = Work()
    work.cancel.set()
    with pytest.raises(Cancelled):
        read_document("a.pdf", pdf("Words."), work=work)
    monkeypatch.setattr(apart, "MOST_MEMORY", 2**20)
    with pytest.raises(PlimsollError, match="takes more than 1 MiB"):
        read_document("a.pdf", pdf("Words."))


def test_a_word_document_keeps_its_order_headings_lists_and_tables():
    source = python_docx.Document()
    source.sections[0].header.paragraphs[0].text = "Confidential"
    source.add_heading("Costs", 2)
    table = source.add_table(3, 2)
    for cell, text in zip(table._cells, ["Item", "Price", "Tea", "2|3", "", "4\n5"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    for text in ("Pay", "Leave"):
        source.add_paragraph(text, "List Number")
    source.add_paragraph("Größe", "List Bullet")
    source.save(file := io.BytesIO())
    assert read_document("named wrongly.txt", file.getvalue()).text.split("\n\n") == [
        "## Costs",
        "| Item | Price |\n| --- | --- |\n| Tea | 2\\|3 |\n| Tea | 4 5 |",
        "1. Pay",
        "2. Leave",
        "- Größe",
        "## Headers and footers",
        "Confidential",
    ]


def test_tracked_changes_text_boxes_and_footnotes_are_read():
    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    body = (
        f"<w:sdt><w:sdtContent><w:p>{run('Pay ')}<w:del>{run('10')}</w:del><w:ins>{run('20')}</w:ins>"
        '<w:r><w:footnoteReference w:id="2"/></w:r></w:p></w:sdtContent></w:sdt>'
        f"<w:p><w:r><Choice>{box}</Choice><Fallback>{box}</Fallback><blip/></w:r></w:p>"
    )
    document = parsed(
        "docx", docx(body, footnotes=f'<w:footnote w:id="2"><w:p>{run("Net.")}</w:p></w:footnote>')
    )
    assert document.text == "Pay 20[footnote 2]\n\nBoxed\n\n## Footnotes\n\n[footnote 2] Net."
    assert document.notices == ("Its picture was not read.",)


def test_a_zip_bomb_is_refused_even_if_it_understates_its_size():
    bomb = archive({"word/document.xml": b" " * (limits.MAX_UNPACKED_BYTES + 1)})
    with pytest.raises(PlimsollError, match="unpacks to more than 200 MB"):
        read_document("bomb.docx", bomb)
    stated = (limits.MAX_UNPACKED_BYTES + 1).to_bytes(4, "little")
    with pytest.raises(PlimsollError, match="damaged"):
        parsed("docx", bomb.replace(stated, (1000).to_bytes(4, "little")))


def test_a_web_page_becomes_its_words():
    page = """<title>Menu</title><style>p {}</style><script>hidden("<p>")</script><!-- hidden -->
    <h2>Crème  <i>brûlée</i></h2><p>10<sup>3</sup> &amp;
    more<br>lines <img alt="a bowl"></p><ul><li>One<ul><li>Inner</ul><li><p>Two</ul>
    <ol start=3><li>a<li>b</ol>
    <table><tr><th colspan=2>Tea<tr><td rowspan=2>Pot<td>2<tr><td>3</table>
    <pre>if a:\n    b()</pre></html>After"""
    assert read_document("menu.html", page.encode()).text.split("\n\n") == [
        "# Menu",
        "## Crème brûlée",
        "10^3 & more\nlines [Picture: a bowl]",
        "- One\n  - Inner\n- Two",
        "3. a\n4. b",
        "| Tea |  |\n| --- | --- |\n| Pot | 2 |\n| Pot | 3 |",
        "if a:\n    b()",
        "After",
    ]


@pytest.mark.parametrize(
    ("declared", "encoding"), [("shift_jis", "cp932"), ("shift_jis", "utf-8"), ("utf-8", "utf-16")]
)
def test_a_web_pages_declared_encoding_counts_only_while_it_is_true(declared, encoding):
    document = parsed("html", f'<meta charset="{declared}"><p>①港'.encode(encoding))
    assert (document.text, document.notices) == ("①港", ())


def test_tag_soup_loses_no_word():
    chance = random.Random(1)
    tags = [
        "p",
        "div",
        "table",
        "tr",
        "td",
        "th",
        "caption",
        "ul",
        "ol",
        "li",
        "pre",
        "b",
        "h1",
        "br",
        "tbody",
    ]
    for _ in range(300):
        page = "".join(f"<{chance.choice(['', '', '/'])}{chance.choice(tags)}> w{n}w " for n in range(12))
        text = parsed("html", page.encode()).text
        assert [n for n in range(12) if f"w{n}w" not in text] == [], page
    assert parsed("html", b"<font>deep " * 1500).text.count("deep") == 1500


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", b"", "is empty"),
        ("a.txt", b" \r\n", "has no text"),
        ("a.txt", random.Random(1).randbytes(2000), "is not text"),
        ("a.pdf", b"<html>Sign in</html>", "not really a PDF"),
        ("a.png", b"\x89PNG\r\n", "is a picture"),
        ("a.gz", gzip.compress(b"words"), "is an archive"),
        ("a.rtf", b"{\\rtf1 words}", "rich text"),
        ("a.doc", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "older Office"),
        ("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + "EncryptedPackage".encode("utf-16-le"), "is locked"),
        ("a.docx", docx(f"<w:p>{run('Words')}</w:p>")[:-30], "is damaged"),
        ("a.docx", docx("<w:p><blip/></w:p>"), "is scanned"),
        ("a.xlsx", archive({"xl/workbook.xml": ""}), "Save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(name, data, cause):
    with pytest.raises(PlimsollError, match=f"^{name} .*{cause}"):
        read_document(name, data)


def test_the_size_limits(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(10**12)
    with pytest.raises(PlimsollError, match="larger than 300 MB"):
        read_file(tmp_path / "huge.txt")
    with pytest.raises(PlimsollError, match="more than 20,000,000 characters"):
        read_document("long.txt", b"a" * (limits.MAX_CHARACTERS + 1))


def test_a_text_that_is_too_long_in_any_encoding_is_not_decoded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 1000)
    assert len(read_document("full.txt", ("a" * 1000).encode("utf-32")).text) == 1000
    monkeypatch.setattr("plimsoll.documents.reading.decode", None)
    with pytest.raises(PlimsollError, match="more than 1,000 characters"):
        read_document("long.txt", b"a" * 6000)


def test_a_docx_s_pictures_do_not_count_as_unpacked(monkeypatch):
    monkeypatch.setattr("plimsoll.documents.reading.docx.MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(file := io.BytesIO(docx(f"<w:p>{run('Hi')}</w:p>")), "a") as package:
        package.writestr("word/media/image1.png", bytes(2000))
    assert parsed("docx", file.getvalue()).text == "Hi"


def test_an_equation_keeps_its_shape():
    half = f"<w:f><w:num>{run('1')}</w:num><w:den>{run('2')}</w:den></w:f>"
    square = f"<w:sSup><w:e>{run('x')}</w:e><w:sup>{run('2')}</w:sup></w:sSup>"
    root = f"<w:rad><w:deg/><w:e>{run('y')}</w:e></w:rad>"
    assert (
        parsed("docx", docx(f"<w:p><w:oMath>{half}{square}{root}</w:oMath></w:p>")).text == "(1)/(2)x^(2)√(y)"
    )


def test_text_embedded_in_a_word_document_is_not_passed_over_in_silence():
    assert "embedded" in parsed("docx", docx(f"<w:p>{run('Cover')}</w:p><w:altChunk/>")).notices[0]
    with pytest.raises(PlimsollError, match="embedded"):
        parsed("docx", docx("<w:altChunk/>"))


def test_struck_words_are_marked_and_a_nested_tables_loose_ones_are_kept():
    assert parsed("html", b"<p><s>10</s> 8").text == "~~10~~ 8"
    page = b"<table><tr><td><table><b>Net</b><tr><td>a<td>b</table></table>"
    assert "Net" in parsed("html", page).text
