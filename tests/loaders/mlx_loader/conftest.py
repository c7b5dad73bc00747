"""Models with a token for each byte: far quicker to make and run than those with a real vocabulary."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from plimsoll.catalog.inspecting.model_folder import inspect_folder
from tests.support.in_process import Runner, load_model
from tests.support.tiny_models import build_model

END = 256
BYTES = {"vocab_size": 264, "bos_token_id": END, "eos_token_id": END, "pad_token_id": END}
ATTENTION = {
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 2048,
    "initializer_range": 0.2,
}


@dataclass
class Made:
    folder: Path
    reference: object = None

    @property
    def facts(self):
        return inspect_folder(self.folder).facts

    def load(self, **options):
        return load_model("mlx", self.facts, **{"n_ctx": 256, "dtype": "float32"} | options)

    def edit_config(self, without=(), **changes):
        file = self.folder / "config.json"
        config = json.loads(file.read_text()) | changes
        file.write_text(json.dumps({key: value for key, value in config.items() if key not in without}))

    def expected(self, prompt, new=8):
        import torch

        ids = torch.tensor([prompt])
        output = self.reference.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            max_new_tokens=new,
            suppress_tokens=[END],
        )
        return output[0, len(prompt) :].tolist()

    def expected_logits(self, prompt):
        import torch

        with torch.no_grad():
            return self.reference(torch.tensor([prompt]), use_cache=False).logits[0, -1].float().numpy()

    def check(self, model, lengths=(40, 3, 11)):
        """Prompts of these lengths, run together, each give what `generate` gives alone."""
        runner, prompts = Runner(model), [self.prompt(length) for length in lengths]
        replies = [runner.add(prompt, max_new_tokens=8, ban_eos_token=True) for prompt in prompts]
        runner.finish()
        assert [reply.tokens for reply in replies] == [self.expected(prompt) for prompt in prompts]

    @staticmethod
    def prompt(length):
        return [(index * index * 7 + length) % 256 for index in range(length)]


@pytest.fixture(scope="session")
def byte_tokenizer(tmp_path_factory):
    for library in ("mlx.core", "mlx_lm", "torch"):
        pytest.importorskip(library)
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    folder = tmp_path_factory.mktemp("tokenizer")
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|endoftext|>").save_pretrained(folder)
    return folder


@pytest.fixture
def make(tmp_path, byte_tokenizer):
    def make(config_name="LlamaConfig", **settings):
        sizes = {} if "Mamba" in config_name or config_name == "GPT2Config" else ATTENTION
        exact = {"attn_implementation": "eager"}  # only this has Gemma 2's soft cap
        folder = tmp_path / config_name
        return Made(
            folder, build_model(config_name, BYTES | sizes | exact | settings, folder, byte_tokenizer)
        )

    return make


@pytest.fixture
def in_original_layout():
    def rewrite(made, mixer):
        """As the mamba_ssm package saves it, with a bare tokenizer.json beside it."""
        import torch

        for file in list(made.folder.iterdir()):
            if file.name != "tokenizer.json":
                file.unlink()
        tensors = made.reference.state_dict()
        tensors["backbone.embedding.weight"] = tensors.pop("backbone.embeddings.weight")
        torch.save(tensors, made.folder / "pytorch_model.bin")
        config = {"d_model": 32, "n_layer": 2, "vocab_size": END + 1, "pad_vocab_size_multiple": 8}
        (made.folder / "config.json").write_text(json.dumps(config | {"ssm_cfg": mixer}))
        return made

    return rewrite
