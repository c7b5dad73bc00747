"""Tiny random models of each family, with SmolLM2's tokenizer. They are built once and kept in the cache."""

import hashlib
import importlib.metadata
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from plimsoll.core.work import Work

_COMMON = {
    "vocab_size": 49152,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
    "tie_word_embeddings": False,
}
_ATTENTION = {
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 2048,
    "initializer_range": 0.1,
}
# Not the default, so that a loader that ignores it gives other tokens.
_ROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 500.0}}

FAMILIES = {
    "llama": ("LlamaConfig", _ATTENTION | _ROPE),
    "qwen": ("Qwen3Config", _ATTENTION | _ROPE | {"head_dim": 64}),
    "gemma": (
        "Gemma3TextConfig",
        _ATTENTION
        | {"num_hidden_layers": 6, "head_dim": 64, "query_pre_attn_scalar": 64, "sliding_window": 16},
    ),
    "moe": ("MixtralConfig", _ATTENTION | _ROPE | {"num_local_experts": 4, "num_experts_per_tok": 2}),
    "mamba": (
        "MambaConfig",
        {"hidden_size": 64, "num_hidden_layers": 2, "state_size": 16, "initializer_range": 0.3},
    ),
    "hybrid": (
        "Lfm2Config",
        _ATTENTION | _ROPE | {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False},
    ),
    "t5": (
        "T5Config",
        {
            "d_model": 64,
            "d_kv": 32,
            "d_ff": 128,
            "num_layers": 2,
            "num_heads": 2,
            "decoder_start_token_id": 0,
        },
    ),
}


def build_model(config_name, settings, folder, tokenizer_folder):
    """Saves a seeded float32 model in `folder`, and returns it."""
    import torch
    import transformers

    config = getattr(transformers, config_name)(**_COMMON | settings)
    auto = (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )
    torch.manual_seed(0)
    model = auto.from_config(config).eval()
    if config.is_encoder_decoder:  # with a head that is tied to its embeddings it only repeats one token
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) * 0.2)
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(tokenizer_folder).save_pretrained(folder)
    return model


class TinyModels:
    def __init__(self, root, tokenizer_folder, catalog):
        versions = [importlib.metadata.version(name) for name in ("transformers", "torch")]
        key = hashlib.sha256(Path(__file__).read_bytes() + repr(versions).encode()).hexdigest()[:12]
        self._root = root / f"tiny-{key}"
        self._root.mkdir(parents=True, exist_ok=True)
        self._tokenizer_folder = tokenizer_folder
        self._catalog = catalog

    def folder(self, family):
        return self._kept(family, lambda path: build_model(*FAMILIES[family], path, self._tokenizer_folder))

    def gguf(self, family):
        source = str(self.folder(family))
        return self._kept(f"{family}.gguf", lambda path: self._catalog.convert(source, path, "F32", Work()))

    def seeing(self, family, tokenizer_folder):
        from tests.support import tiny_seeing

        key = hashlib.sha256(Path(tiny_seeing.__file__).read_bytes()).hexdigest()[:8]
        return self._kept(
            f"{family}-{key}", lambda path: tiny_seeing.build_seeing_model(family, path, tokenizer_folder)
        )

    def gguf_with_projector(self, source, quant="F32"):
        """The two have a folder of their own."""
        folder = self._kept(
            f"{source.name}-gguf",
            lambda path: self._catalog.convert(str(source), path / "it.gguf", quant, Work()),
        )
        return folder / "it.gguf"

    def _kept(self, name, build):
        kept = self._root / name
        with FileLock(f"{kept}.lock"):
            if not kept.exists():
                with tempfile.TemporaryDirectory(dir=self._root) as scratch:
                    build(Path(scratch) / name)
                    shutil.move(Path(scratch) / name, kept)
        return kept
