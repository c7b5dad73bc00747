import itertools

from hypothesis import given
from hypothesis import strategies as st

from plimsoll.worker.text_stream import TextStream

ALPHABET = "ab \n한국ไท🙂"


def stream(pieces, stop_strings=()):
    text_stream, chunks = TextStream(stop_strings), []
    for piece in pieces:
        chunks.append(text_stream.push(piece))
        if text_stream.stopped_by:
            break
    return [*chunks, text_stream.finish()]


def split(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:end] for start, end in itertools.pairwise(edges)]


def up_to_first_stop(text, stop_strings):
    for end in range(len(text) + 1):
        if lengths := [len(stop) for stop in stop_strings if stop and text[:end].endswith(stop)]:
            return text[: end - max(lengths)]
    return text


@given(st.text(ALPHABET), st.lists(st.text(ALPHABET, max_size=3), max_size=3), st.lists(st.integers(0, 999)))
def test_any_split_of_the_bytes_gives_the_text_before_the_first_stop(text, stop_strings, cuts):
    chunks = stream(split(text.encode(), cuts), stop_strings)
    assert "".join(chunks) == up_to_first_stop(text, stop_strings)


@given(st.binary(), st.lists(st.integers(0, 999)))
def test_bytes_that_are_not_text_give_the_same_however_they_are_split(data, cuts):
    data += b"."
    assert "".join(stream(split(data, cuts))) == data.decode(errors="replace")


def test_a_character_comes_with_its_last_byte():
    assert stream([bytes([byte]) for byte in "한".encode()]) == ["", "", "한", ""]


def test_a_character_cut_off_by_the_end_is_left_out():
    assert "".join(stream([b"a", "🙂".encode()[:2]])) == "a"


def test_only_a_possible_stop_string_is_held_back_and_it_is_released():
    assert stream([b"Hi\nUs", b"ual\nU"], ["\nUser:"]) == ["Hi", "\nUsual", "\nU"]
