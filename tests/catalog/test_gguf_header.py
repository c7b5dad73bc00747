import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.catalog.inspecting.gguf_header import LONGEST_KEPT_ARRAY, BadHeader, read_header
from tests.catalog.builders import LLAMA, gguf, write

scalars = [st.booleans(), st.integers(0, 2**32 - 1), st.floats(allow_nan=False), st.text(max_size=20)]
# Some words look like the key that the reader searches for when it leaps over a vocabulary.
words = st.text(max_size=12) | st.sampled_from(["tokenizer.ggml.", "tokenizer.ggml.merges", "x" * 300])
vocabularies = st.tuples(st.lists(words, min_size=1, max_size=3), words).map(lambda w: w[0] * 1030 + [w[1]])
values = st.one_of(*scalars, *(st.lists(scalar, max_size=4) for scalar in scalars), vocabularies)
keys = st.builds(str.__add__, st.sampled_from(["tokenizer.ggml.", "general.x"]), st.text("abc", max_size=3))


@given(st.dictionaries(keys, values, max_size=6), st.lists(st.text(min_size=1, max_size=9), max_size=3))
def test_reads_back_what_was_written(tmp_path, metadata, tensors):
    content = gguf(metadata, tensors)
    header = read_header(write(tmp_path / "m.gguf", content))
    assert header.metadata == {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in metadata.items()
        if not isinstance(value, list) or len(value) <= LONGEST_KEPT_ARRAY
    }
    assert [tensor.name for tensor in header.tensors] == tensors
    assert header.whole_size == len(content)


WITH_VOCABULARY = gguf(LLAMA | {"tokenizer.ggml.tokens": ["ab"] * 1030, "tokenizer.ggml.eos_token_id": 2})


@given(st.integers(0, len(WITH_VOCABULARY) - 1))
def test_a_file_cut_anywhere_never_passes_for_whole(tmp_path, size):
    with contextlib.suppress(BadHeader):
        assert read_header(write(tmp_path / "m.gguf", WITH_VOCABULARY[:size])).whole_size > size


@given(st.lists(st.tuples(st.integers(0, 300) | st.integers(-1250, -1025), st.integers(0, 255)), max_size=4))
def test_damage_gives_bad_header_and_no_other_error(tmp_path, changes):
    content = bytearray(WITH_VOCABULARY)
    for position, byte in changes:
        content[position] = byte
    with contextlib.suppress(BadHeader):
        assert read_header(write(tmp_path / "m.gguf", bytes(content))).whole_size >= 24


@pytest.mark.parametrize(("name", "architecture"), [("qwen2", "qwen2"), ("llama-spm", "llama")])
def test_reads_past_real_vocabularies(samples, name, architecture):
    metadata = read_header(samples / f"vocab/ggml-vocab-{name}.gguf").metadata
    assert metadata["general.architecture"] == architecture
    assert "tokenizer.ggml.eos_token_id" in metadata


def test_the_tensors_of_a_real_file_end_where_it_does(smollm_gguf):
    header = read_header(smollm_gguf)
    assert len(header.tensors) == 272
    assert header.whole_size == smollm_gguf.stat().st_size
