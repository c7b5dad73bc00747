"""Each place where mlx-lm, left to itself, silently computes something else than transformers does."""

import numpy as np
import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.heavy import Step
from tests.support.in_process import Runner

ORIGINAL = {"original_max_position_embeddings": 512}
YARN = {"rope_type": "yarn", "factor": 4.0} | ORIGINAL
LONGROPE = {"rope_type": "longrope", "short_factor": [1.5] * 16, "long_factor": [6.0] * 16} | ORIGINAL
LINEAR = {"rope_type": "linear", "factor": 4.0}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0} | ORIGINAL
GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 8}
MAMBA = {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 8, "initializer_range": 0.3}
MAMBA2 = MAMBA | {"num_heads": 4, "head_dim": 16, "n_groups": 1, "chunk_size": 8}
EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 1}
LOCAL, GLOBAL = "sliding_attention", "full_attention"


def rope(scaling=None):
    return {"rope_parameters": {"rope_type": "default", "rope_theta": 500.0} | (scaling or {})}


MODELS = {
    "rope_theta": ("LlamaConfig", rope()),
    "linear": ("LlamaConfig", rope(LINEAR)),
    "llama3": ("LlamaConfig", rope(LLAMA3)),
    "dynamic": ("LlamaConfig", rope({"rope_type": "dynamic", "factor": 2.0})),
    "yarn": ("Qwen2Config", rope(YARN)),
    "yarn, attention factor": ("LlamaConfig", rope(YARN | {"attention_factor": 1.5})),
    "yarn, untruncated": ("LlamaConfig", rope(YARN | {"truncate": False})),
    "longrope": ("Phi3Config", rope(LONGROPE | {"factor": 4.0}) | ORIGINAL),
    "scaling that the network ignores": ("MixtralConfig", EXPERTS | rope(LINEAR)),
    "partial rotation": ("StableLmConfig", rope({"partial_rotary_factor": 0.5})),
    "glm, partial rotation": ("GlmConfig", {"head_dim": 32}),
    "gemma 3, nested rope and pattern": (
        "Gemma3TextConfig",
        GEMMA
        | {
            "layer_types": [LOCAL, GLOBAL],
            "rope_parameters": {
                LOCAL: {"rope_type": "default", "rope_theta": 50.0},
                GLOBAL: {"rope_theta": 500.0} | LINEAR,
            },
        },
    ),
    "gemma 2, window and own head": ("Gemma2Config", GEMMA),
    "mistral, window": ("MistralConfig", {"sliding_window": 8}),
    "qwen, window in the last layer": (
        "Qwen2Config",
        {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 1},
    ),
    "qwen, experts under their new name": ("Qwen3MoeConfig", EXPERTS | {"moe_intermediate_size": 32}),
    "mamba": ("MambaConfig", MAMBA | {"layer_norm_epsilon": 0.1}),
    "mamba 2": ("Mamba2Config", MAMBA2),
    "mamba 2, groups": ("Mamba2Config", MAMBA2 | {"n_groups": 2}),
    "jamba": (
        "JambaConfig",
        {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 4, "use_mamba_kernels": False},
    ),
}


def last_logits(model, prompt):
    model.drop(0)
    return model.forward([Step(0, prompt, True)])[0].all()


@pytest.mark.parametrize("name", MODELS)
def test_long_and_short_prompts_run_together_equal_generate(make, name):
    made = make(MODELS[name][0], **MODELS[name][1])
    model, prompt = made.load(), made.prompt(60)
    made.check(model)
    # A small error in the positions may leave the tokens alone.
    np.testing.assert_allclose(last_logits(model, prompt), made.expected_logits(prompt), atol=2e-3)
    assert model.report.notices == ()


def test_a_key_that_is_left_out_has_transformers_default(make):
    made = make()
    made.edit_config(without=["tie_word_embeddings"])  # mlx-lm would tie them, and drop the head
    made.check(made.load())


def test_a_head_of_its_own_is_used_although_the_config_ties_it(make):
    made = make()
    made.edit_config(tie_word_embeddings=True)
    made.check(made.load())


def test_rope_in_the_keys_of_transformers_4(make):
    made = make(**rope(LINEAR))
    made.edit_config(["rope_parameters"], rope_theta=500.0, rope_scaling={"type": "linear", "factor": 4.0})
    made.check(made.load())


def test_longrope_in_a_long_context_uses_the_long_factors_and_says_so(make):
    made = make("Phi3Config", **rope(LONGROPE), **ORIGINAL)
    model, prompt = made.load(n_ctx=1024), made.prompt(520)
    np.testing.assert_allclose(last_logits(model, prompt), made.expected_logits(prompt), atol=2e-3)
    (notice,) = model.report.notices
    assert "--n-ctx 512" in notice


def test_a_gemma_3_with_irregular_layers_is_refused(make):
    made = make("Gemma3TextConfig", **GEMMA, num_hidden_layers=3, layer_types=[LOCAL, GLOBAL, GLOBAL])
    with pytest.raises(PlimsollError, match="--loader transformers"):
        made.load()


def test_a_window_that_has_wrapped_refuses_to_rewind_and_is_unharmed(make):
    made = make("MistralConfig", sliding_window=8)
    model, prompt = made.load(), made.prompt(20)
    model.forward([Step(0, [*prompt[:3], 9, 9], False)])
    assert model.rewind(0, 3)
    model.forward([Step(0, prompt[3:19], False)])
    assert not model.rewind(0, 15)
    (logits,) = model.forward([Step(0, prompt[19:], True)])
    np.testing.assert_allclose(logits.all(), made.expected_logits(prompt), atol=2e-3)


def test_a_window_that_cannot_be_applied_limits_the_text_and_says_so(make):
    made = make("GPTNeoXConfig", intermediate_size=256)
    made.edit_config(sliding_window=8, layer_types=[LOCAL, GLOBAL])
    model = made.load()
    (notice,) = model.report.notices
    assert "limited to 8 tokens" in notice
    assert "takes only 8" in Runner(model).run(made.prompt(9)).failure


def test_a_text_ends_with_the_table_of_positions(make):
    made = make("GPT2Config", n_embd=32, n_layer=1, n_head=2, n_positions=16, tie_word_embeddings=True)
    reply = Runner(made.load(n_ctx=64)).run(made.prompt(10), max_new_tokens=20, ban_eos_token=True)
    assert (reply.tokens, reply.done.reason) == (made.expected(made.prompt(10), 6), "context_full")
