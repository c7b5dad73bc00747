import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.documents.splitting import NoRoom, headings, sentences, split

BITS = ["word ", "Stop. ", "\n", "\n\n", "# Head\n", "人間は自由。", "e\u0301", "👩‍💻", " ", "x" * 40, "\f"]
TEXTS = st.lists(st.sampled_from(BITS) | st.text(max_size=8), max_size=150).map("".join)


def cut(text, room, overlap=0.0):
    return [text[piece.start : piece.end] for piece in split(text, len, room, overlap)]


@settings(max_examples=100)
@given(TEXTS, st.integers(7, 300), st.floats(0, 0.4))
def test_pieces_cover_the_text_and_fit_even_if_a_longer_text_can_count_less(text, room, overlap):
    def count(piece):
        return len(piece.encode()) + len(piece) % 4

    covered = 0
    for piece in split(text, count, room, overlap):
        assert piece.start <= covered < piece.end
        assert count(text[piece.start : piece.end]) <= room
        covered = piece.end
    assert covered == len(text)


@given(TEXTS)
def test_sentences_leave_out_nothing_but_space(text):
    assert "".join("".join(text[start:end] for start, end in sentences(text)).split()) == "".join(
        text.split()
    )


def test_a_heading_beats_a_later_paragraph_and_a_paragraph_a_later_sentence():
    assert cut("Aa bb cc. " * 7 + "\n## Next\n\nDd ee.\n\n" + "Ff gg. " * 9, 100)[1].startswith("## Next")
    assert cut("Aa bb cc. " * 7 + "End.\n\n" + "Ff gg. " * 9, 100)[0].endswith("End.\n\n")
    assert cut("Aa bb cc dd. Mr. Ee ff gg hh ii", 20)[0] == "Aa bb cc dd. "


def test_japanese_is_cut_after_its_sentences_with_overlap(samples):
    text = "".join((samples / "documents" / "udhr-jpn.txt").read_text().split())
    pieces = list(split(text, len, 400))
    assert all(text[piece.end - 1] in "。、" for piece in pieces[:-1])
    assert all(later.start < piece.end for piece, later in itertools.pairwise(pieces))


def test_an_accent_stays_with_its_letter():
    assert all(piece.startswith("e") for piece in cut("e\u0301" * 50, 7))


def test_a_book_takes_a_few_counts_for_each_well_filled_piece(samples):
    text, counted = (samples / "documents" / "alice.txt").read_text(), []
    pieces = list(split(text, lambda piece: counted.append(1) or len(piece.split()), 800))
    assert len(counted) < 2 * len(pieces)
    assert sum(piece.tokens for piece in pieces) > 0.85 * 800 * len(pieces)
    assert sum(text[start:end].startswith("CHAPTER") for start, end in headings(text)) == 12


def test_a_character_that_cannot_fit_is_refused():
    with pytest.raises(NoRoom):
        list(split("ab語", lambda piece: len(piece.encode()), 2))


def test_a_long_sentence_goes_by_its_clauses_and_a_table_by_its_rows():
    wrapped = "It went on and\non for a while, " * 30 + "and ended."
    assert all(wrapped[end - 1] in ",." for _, end in sentences(wrapped))
    assert len(sentences("apples,12,3.50\n" * 50)) == 50
