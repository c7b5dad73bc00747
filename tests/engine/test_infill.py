"""Fill in the middle, with SmolLM2's vocabulary given a code model's tokens."""

import shutil

import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.engine.infill import infill_request
from plimsoll.loaders.encoding import encode_prompt
from plimsoll.loaders.infill import find_infill
from plimsoll.loaders.llama_cpp.tokenizer import open_tokenizer as open_gguf
from plimsoll.loaders.transformers.tokenizer import open_tokenizer as open_folder
from plimsoll.options.sampling import SamplingOptions
from tests.support.infill_gguf import with_infill_tokens

# The tokens 8, 9 and 10.
RENAMED = {
    "<issue_start>": "<fim_prefix>",
    "<issue_comment>": "<fim_suffix>",
    "<issue_closed>": "<fim_middle>",
}


@pytest.fixture(params=["named in a folder", "declared in a GGUF file"])
def tokenizer(request, smollm_folder, tiny, tmp_path):
    if "folder" in request.param:
        shutil.copy(smollm_folder / "config.json", tmp_path)
        for name in ("tokenizer.json", "tokenizer_config.json"):
            text = (smollm_folder / name).read_text()
            for old, new in RENAMED.items():
                text = text.replace(old, new)
            (tmp_path / name).write_text(text)
        return open_folder(tmp_path)
    return open_gguf(with_infill_tokens(tiny.gguf("llama"), tmp_path / "code.gguf"))


def test_the_prompt_has_each_marker_once(tokenizer):
    prefix = f"a = '{tokenizer.info.infill.middle}'\n"
    request = infill_request(tokenizer.info, prefix, "return", SamplingOptions(stop=("x",)))
    tokens = encode_prompt(tokenizer, request.prompt)
    assert [tokens[0], *tokens[-3:]] == [8, 9, *tokenizer.encode("return", False), 10]
    assert b"".join(map(tokenizer.piece, tokens[1:-3])).decode() == prefix
    assert {"x", "<file_sep>"} <= set(request.sampling.stop)
    assert "<file_sep>" in request.form.shown_markers


def test_codestral_takes_the_suffix_first():
    info = TokenizerInfo(infill=find_infill({"[PREFIX]", "[SUFFIX]", "[MIDDLE]"}))
    assert infill_request(info, "a", "z", SamplingOptions()).prompt.text == "[SUFFIX]z[PREFIX]a"


def test_a_model_without_the_tokens_says_so(smollm_gguf):
    with pytest.raises(PlimsollError, match="no fill-in-the-middle tokens"):
        infill_request(open_gguf(smollm_gguf).info, "a", "z", SamplingOptions())
