import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.core.errors import PlimsollError
from plimsoll.documents.reading import read_document
from tests.documents.languages import SENTENCES

ENGLISH = "Nothing on this line tells one encoding from another.\n" * 5000


@pytest.mark.parametrize("language", SENTENCES)
def test_a_legacy_encoding_is_recognised_and_named_as_a_guess(language):
    encodings, sentences = SENTENCES[language]
    table = "".join(f"{number},{word}\n" for number, word in enumerate(sentences.split()))
    for encoding in encodings:
        for text in (sentences, table, f"{ENGLISH}{sentences}\n"):
            document = read_document("notes.txt", text.encode(encoding))
            assert document.text == text
            assert "encoding was guessed" in document.notices[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_without_a_word_whatever_ends_its_lines(encoding):
    for _, sentences in SENTENCES.values():
        for line_end in ("\n", "\r\n", "\r"):
            document = read_document("notes.md", f"{sentences}{line_end}".encode(encoding))
            assert (document.text, document.notices) == (f"{sentences}\n", ())


@pytest.mark.parametrize(
    ("name", "encoding"), [("deu", "cp1252"), ("jpn", "shift_jis"), ("jpn", "gb18030"), ("kor", "euc_kr")]
)
def test_the_declaration_of_human_rights(samples, name, encoding):
    data = (samples / "documents" / f"udhr-{name}.txt").read_text().encode(encoding, "ignore")
    assert read_document("udhr.txt", data).text == data.decode(encoding)


@pytest.mark.parametrize("text", ["price\n£5\n", "It’s fine", "5 ± 2 µm, 20°C", "naïve", "José,Málaga"])
def test_too_little_evidence_means_the_commonest_code_page(text):
    assert read_document("short.csv", text.encode("cp1252")).text == text


def test_a_stray_byte_in_utf8_is_located():
    text = SENTENCES["German"][1]
    document = read_document("mixed.txt", f"{text}\n".encode() + b"caf\xe9 au lait")
    assert document.text == f"{text}\ncaf\ufffd au lait"
    assert "first on line 2" in document.notices[0]


def test_the_users_encoding_overrules_the_guess():
    document = read_document("word.txt", "дом".encode("cp866"), encoding="CP866")
    assert (document.text, document.notices) == ("дом", ())
    for unknown in ("klingon", "base64", "a\0"):
        with pytest.raises(PlimsollError, match="no encoding called"):
            read_document("word.txt", b"word", encoding=unknown)


def test_source_code_and_tables_are_kept_as_they_are():
    for name, text in [("a.py", "if a:\n\tb('<html>')\n\n\n"), ("a.csv", 'sep=;\nx;"1,5\n2"\n;;\n')]:
        assert read_document(name, text.encode()).text == text


@settings(max_examples=300)
@given(st.binary(max_size=200))
def test_any_bytes_give_storable_text_or_a_plain_refusal(data):
    try:
        text = read_document("any.txt", data).text
    except PlimsollError as error:
        assert str(error).startswith("any.txt ")
    else:
        assert b"\0" not in text.encode() and "\r" not in text


def test_japanese_in_seven_bits_is_not_taken_for_ascii():
    assert read_document("mail.txt", "会議は三時です。".encode("iso2022_jp")).text == "会議は三時です。"
