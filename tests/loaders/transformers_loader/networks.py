"""Very small networks of any family, and a check of every step against a plain forward pass."""

import copy
import random

import torch
import transformers

from plimsoll.loaders.heavy import END_OF_SOURCE, Step
from plimsoll.loaders.transformers.methods import choose_caches
from plimsoll.options.load import LoadOptions

VOCABULARY = 96
WINDOW = 8

# Each config takes those that it has.
_SIZES = {
    "vocab_size": VOCABULARY,
    **dict.fromkeys(("hidden_size", "d_model", "word_embed_proj_dim"), 32),
    **dict.fromkeys(("intermediate_size", "moe_intermediate_size", "ffn_dim", "d_ff"), 32),
    **dict.fromkeys(("shared_expert_intermediate_size", "shared_intermediate_size"), 32),
    **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim", "moe_shared_expert_intermediate_size"), 32),
    **dict.fromkeys(("num_hidden_layers", "num_decoder_layers", "encoder_layers", "decoder_layers"), 2),
    **dict.fromkeys(("num_attention_heads", "encoder_attention_heads", "decoder_attention_heads"), 4),
    **dict.fromkeys(("head_dim", "d_kv"), 8),
    **dict.fromkeys(("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"), 4),
    **dict.fromkeys(("num_experts_per_tok", "moe_k", "num_key_value_heads"), 2),
    **dict.fromkeys(("n_group", "topk_group", "n_groups", "first_k_dense_replace"), 1),
    **dict.fromkeys(("kv_lora_rank", "q_lora_rank", "qk_rope_head_dim", "qk_nope_head_dim", "v_head_dim"), 8),
    **dict.fromkeys(("state_size", "mamba_d_state", "ssm_state_size", "chunk_size", "mamba_chunk_size"), 8),
    **dict.fromkeys(("mamba_n_heads", "mamba_num_heads", "mamba_d_head", "mamba_head_dim"), 8),
    **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 8),
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
    **dict.fromkeys(("initializer_range", "init_std"), 0.2),
    **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 0),
    "rotary_dim": 4,
    "sliding_window": WINDOW,
    "use_sliding_window": True,
    "max_window_layers": 1,
}
_MIXED_WINDOWS = {"layer_types": ["sliding_attention", "full_attention"]}
_LINEAR = {"layer_types": ["linear_attention", "full_attention"]}
_CONVOLUTION = {"layer_types": ["conv", "full_attention"]}
_LATENT = {"num_key_value_heads": 4}
_PARTICULAR = {
    **dict.fromkeys(("gemma3_text", "cohere2", "exaone4", "olmo3"), _MIXED_WINDOWS),
    **dict.fromkeys(("qwen3_next", "qwen3_5_text", "qwen3_5_moe_text", "granitemoehybrid"), _LINEAR),
    **dict.fromkeys(("deepseek_v2", "deepseek_v3", "glm4_moe_lite"), _LATENT),
    # A cap that the scores of so small a network reach.
    "gemma2": {"attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 4},
    "smollm3": {"no_rope_layer_interval": 2},
    "lfm2": _CONVOLUTION,
    "lfm2_moe": _CONVOLUTION | {"num_dense_layers": 1},
    "mamba2": {"num_heads": 8},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "bamba": {"attn_layer_indices": [1]},
    "falcon_h1": {"mamba_d_ssm": 64},
    "nemotron_h": {"layers_block_type": ["mamba", "attention", "mlp"]},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": WINDOW},
    "recurrent_gemma": {"num_hidden_layers": 3},
    "m2m_100": {"pad_token_id": 1},  # it gives padding no position
    "qwen2_moe": {"use_sliding_window": False},
    "marian": {"decoder_vocab_size": VOCABULARY},
}


def small_config(family, **changes):
    kind = transformers.CONFIG_MAPPING[family]
    named = {kind.attribute_map.get(name, name): size for name, size in _SIZES.items()}
    sizes = {name: size for name, size in named.items() if name in kind.__dataclass_fields__}
    return kind(**sizes | _PARTICULAR.get(family, {}) | changes)


def small_network(family, **changes):
    config = small_config(family, **changes)
    auto = transformers.AutoModelForCausalLM
    if config.is_encoder_decoder:
        auto = transformers.AutoModelForSeq2SeqLM
    torch.manual_seed(0)
    return auto.from_config(config, attn_implementation="eager", dtype="float32").eval()


def tokens(count, seed=0):
    generator = random.Random(f"{count}/{seed}")
    return [generator.randrange(3, VOCABULARY) for _ in range(count)]


def plain_logits(network, held):
    if END_OF_SOURCE in held:
        end = held.index(END_OF_SOURCE)
        inputs = {"input_ids": held[:end], "decoder_input_ids": held[end + 1 :]}
    else:
        inputs = {"input_ids": held}
    with torch.inference_mode():
        return network(**{name: torch.tensor([ids]) for name, ids in inputs.items()}, use_cache=False).logits[
            0, -1
        ]


class Checked:
    """Caches of the loader's choice. Each logit must be what the untouched network gives the whole text."""

    def __init__(self, network, prepare=lambda: None, **options):
        self.reference = copy.deepcopy(network)
        prepare()
        self.network = network
        usual = "sdpa" if network._supports_sdpa else "eager"
        options = LoadOptions(**{"n_ctx": 128, "n_seq": 16, "attn_implementation": usual} | options)
        self.caches = choose_caches(network, options)
        self.held = {}

    def read(self, chunks, wanted=(), drafted=0):
        steps = [Step(seq, chunk, seq in wanted, drafted) for seq, chunk in chunks.items()]
        with torch.inference_mode():
            rows = self.caches.run(steps)
        for seq, chunk in chunks.items():
            self.held[seq] = self.held.get(seq, []) + chunk
        texts = [self.held[seq] for seq in chunks if seq in wanted]
        asked = [text[: len(text) - back] for text in texts for back in range(drafted, -1, -1)]
        for text, row in zip(asked, [] if rows is None else rows, strict=True):
            expected = plain_logits(self.reference, text)
            torch.testing.assert_close(row, expected, rtol=0, atol=2e-4 * float(expected.abs().max()))

    def write(self, *sequences):
        self.read({seq: tokens(1, seed=(seq, len(self.held[seq]))) for seq in sequences}, sequences)

    def fork(self, source, target):
        self.drop(target)
        self.caches.fork(source, target)
        self.held[target] = self.held[source]

    def move(self, source, target):
        """By way of a flat state. False if there is none."""
        with torch.inference_mode():
            if (state := self.caches.export(source)) is None:
                return False
            self.drop(target)
            self.caches.adopt(target, len(self.held[source]), state)
        self.held[target] = self.held[source]
        return True

    def drop(self, seq):
        self.caches.drop(seq)
        self.held[seq] = []

    def go_back(self, seq, keep, snapshot=None):
        if not self.caches.rewind(seq, keep):
            assert not self.caches.always_rewinds
            self.caches.restore(seq, keep, snapshot)
        self.held[seq] = self.held[seq][:keep]
