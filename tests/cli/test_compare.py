import json
import shutil

from tests.support.server import plimsoll


def compare(tmp_path, *flags):
    result = plimsoll(
        "compare", "--prompt", "Hello there", "--max-new-tokens", 6, "--threads", 1, *flags, data_dir=tmp_path
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_one_folder_on_two_loaders_agrees_and_is_converted_where_it_must_be(tiny, tmp_path):
    output = compare(
        tmp_path, "--model", tiny.folder("llama"), "--loaders", "hf,llama.cpp", "--dtype", "float32"
    )
    assert output.split()[:4] == ["transformers", "(float32)", "llama.cpp", "(F32)"]
    assert "identical (6 tokens)" in output and "so do the models" in output


def test_other_weights_are_put_down_to_the_models(tiny, tmp_path):
    models = ["--model", tiny.gguf("llama"), "--model", tiny.gguf("mamba")]
    output = compare(tmp_path, *models, "--loaders", "llama.cpp,llama.cpp")
    assert output.splitlines()[1].endswith("<- they part here")
    assert "part at token 1." in output and "the models differ" in output


def test_another_tokenizer_on_the_same_weights_is_put_down_to_the_tokenizers(tiny, tmp_path):
    folder = shutil.copytree(tiny.folder("llama"), tmp_path / "adds bos")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    bos = {"id": "<|im_start|>", "ids": [1], "tokens": ["<|im_start|>"]}
    template = [{"SpecialToken": {"id": bos["id"], "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    tokenizer["post_processor"] = {
        **{"type": "TemplateProcessing", "single": template, "pair": template},
        "special_tokens": {bos["id"]: bos},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    flags = ["--model", tiny.gguf("llama"), "--model", folder, "--loaders", "llama.cpp,transformers"]
    report = json.loads(compare(tmp_path, *flags, "--dtype", "float32", "--json"))
    assert (report["differ"], report["prompts_part_at"]) == ("tokenizers", 0)
    assert report["sides"][1]["prompt_ids"] == [1, *report["sides"][0]["prompt_ids"]]
