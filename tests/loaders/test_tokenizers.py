"""The same promises on byte-level and SentencePiece vocabularies, from GGUF files and from folders."""

import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt, Span
from plimsoll.loaders.encoding import encode_prompt, visible_markers
from plimsoll.loaders.llama_cpp.tokenizer import open_tokenizer as open_gguf
from plimsoll.loaders.transformers.tokenizer import open_tokenizer as open_folder
from plimsoll.worker.spelling import decode
from plimsoll.worker.text_stream import TextStream
from tests.sampling.scripted import ScriptedModel
from tests.support.in_process import Runner

MIXED = "안녕하세요, 세계! สวัสดีครับ 👩‍👩‍👧 🇰🇷 naïve\n\n    indented\t𝔘"


@pytest.fixture(scope="module")
def sentencepiece_folder(tmp_path_factory):
    """Trained on English, so that every other script falls back to bytes."""
    import sentencepiece

    folder = tmp_path_factory.mktemp("sentencepiece")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(json.__doc__.splitlines()),
        model_prefix=str(folder / "tokenizer"),
        vocab_size=400,
        model_type="bpe",
        byte_fallback=True,
        minloglevel=2,
    )
    config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(
    scope="module", params=["gguf byte-level", "gguf qwen", "gguf spm", "folder byte-level", "folder spm"]
)
def tokenizer(request):
    fixture = request.getfixturevalue
    return {
        "gguf byte-level": lambda: open_gguf(fixture("smollm_gguf")),
        "gguf qwen": lambda: open_gguf(fixture("samples") / "vocab/ggml-vocab-qwen2.gguf"),
        "gguf spm": lambda: open_gguf(fixture("samples") / "vocab/ggml-vocab-llama-spm.gguf"),
        "folder byte-level": lambda: open_folder(fixture("smollm_folder")),
        "folder spm": lambda: open_folder(fixture("sentencepiece_folder")),
    }[request.param]()


def streamed(tokenizer, tokens):
    stream = TextStream([])
    return [stream.push(tokenizer.piece(token)) for token in tokens]


def text_of(tokenizer, tokens):
    return "".join(streamed(tokenizer, tokens)).removeprefix(" ")  # SentencePiece starts a text with a space


def a_marker(tokenizer):
    marker = tokenizer.info.special_tokens["eos_token"]
    return marker, tokenizer.encode(marker, False)[-1]


def test_characters_split_across_tokens_stream_whole(tokenizer):
    tokens = tokenizer.encode(MIXED, False)
    assert "" in streamed(tokenizer, tokens)  # so some were split
    assert text_of(tokenizer, tokens) == MIXED


@settings(max_examples=40)
@given(
    st.text(
        st.characters(min_codepoint=0x20, max_codepoint=0xD7FF, exclude_characters="<▁\x7f") | st.just("🙂")
    )
)
def test_any_text_streams_back_as_it_was(tokenizer, text):
    assert text_of(tokenizer, tokenizer.encode(f"x{text}", False)) == f"x{text}"


def test_a_pasted_marker_stays_text_and_the_template_s_own_does_not(tokenizer):
    marker, token = a_marker(tokenizer)
    pasted = f"say {marker}{marker} twice"
    prompt = Prompt(f"{pasted}{marker}", (Span(0, len(pasted)),), add_special_tokens=False)
    tokens = encode_prompt(tokenizer, prompt)
    assert tokens.count(token) == 1 and tokens[-1] == token
    assert text_of(tokenizer, tokens) == pasted


def test_a_marker_that_only_begins_in_pasted_text_stays_text(tokenizer):
    marker, token = a_marker(tokenizer)
    assert token not in encode_prompt(
        tokenizer, Prompt(f"a{marker}", (Span(0, 3),), add_special_tokens=False)
    )


def test_literal_text_without_markers_is_tokenised_whole(tokenizer):
    text = f"one{a_marker(tokenizer)[0]}two words"
    assert encode_prompt(tokenizer, Prompt(text, (Span(len(text) - 3, len(text)),))) == tokenizer.encode(
        text, True
    )


def test_there_are_never_two_bos_tokens(tokenizer):
    bos = tokenizer.info.special_tokens["bos_token"]
    for add_special_tokens in (True, False):
        tokens = encode_prompt(tokenizer, Prompt(f"{bos}Hello", add_special_tokens=add_special_tokens))
        assert tokens.count(tokenizer.bos_id) == 1


def test_raw_text_with_a_pasted_marker_starts_as_other_raw_text_does(tokenizer):
    text = f"Hello {a_marker(tokenizer)[0]}"
    assert (
        encode_prompt(tokenizer, Prompt(text, (Span(0, len(text)),)))[0] == tokenizer.encode("Hello", True)[0]
    )


def test_text_with_no_utf8_form_is_still_tokenised(tokenizer):
    assert text_of(tokenizer, encode_prompt(tokenizer, Prompt("a\ud83db\0c"))) == "a\ufffdb\0c"


@pytest.mark.parametrize("name", ["llama-spm", "qwen2"])
def test_gguf_vocabularies_give_their_published_ids(samples, name):
    path = samples / f"vocab/ggml-vocab-{name}.gguf"
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    lines = path.with_suffix(".gguf.out").read_text().splitlines()
    tokenizer = open_gguf(path)
    assert [tokenizer.encode(text, False) for text in texts] == [
        list(map(int, line.split())) for line in lines
    ]


def test_end_tokens_come_from_every_file_of_a_folder(smollm_folder, tmp_path):
    for path in smollm_folder.glob("tokenizer*"):
        shutil.copy(path, tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "llama", "eos_token_id": 7}')
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [8, 9]}')
    assert open_folder(tmp_path).end_ids == {2, 7, 8, 9}


def test_a_gguf_file_ends_on_its_turn_marker_as_well_as_its_end_of_text(samples):
    tokenizer = open_gguf(samples / "vocab/ggml-vocab-qwen2.gguf")
    assert set(tokenizer.encode("<|im_end|><|endoftext|>", False)) <= tokenizer.end_ids


def test_a_folder_without_a_tokenizer_is_named(smollm_folder, tmp_path):
    shutil.copy(smollm_folder / "config.json", tmp_path)
    with pytest.raises(PlimsollError, match="has no tokenizer"):
        open_folder(tmp_path)


def test_only_added_tokens_that_shape_a_chat_count_as_markers():
    added = ["<think>", "</think>", "<｜User｜>", "<table>", "    ", "\n\n"]
    assert visible_markers(added, "{{ c.split('</think>') }}    \n\n") == {
        "<think>",
        "</think>",
        "<｜User｜>",
    }


def test_decoding_gives_the_text_back(tokenizer):
    assert decode(tokenizer, tokenizer.encode(MIXED, True), skip_special_tokens=True) == MIXED


def test_a_grammar_dictates_exact_text(tokenizer):
    logits = np.random.default_rng(0).normal(size=tokenizer.size + 7)  # padded, as many models are
    runner = Runner(ScriptedModel(lambda tokens: logits, len(logits), tokenizer))
    text = f"word e\u0301 {min(tokenizer.info.control_markers)} {MIXED}"
    reply = runner.run([100], regex=re.sub(r"([|.])", r"\\\1", text) + "[가-힣]{2}")
    assert re.fullmatch(re.escape(text) + "[가-힣]{2}", reply.text)
