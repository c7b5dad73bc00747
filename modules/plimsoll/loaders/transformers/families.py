"""What is known to be safe for each `model_type`.

transformers gives wrong results without a word when these are misjudged, whatever its own flags say. So a
family is listed only if the tests hold it to a plain forward pass, and any other takes the most careful way.
"""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# All mixing of tokens goes through the attention function, and all positions come from `position_ids`.
PACKED = _names("""
    apertus arcee cohere cohere2 ernie4_5 ernie4_5_moe exaone4 gemma gemma2 gemma3_text glm glm4 glm4_moe
    gpt2 gpt_bigcode gpt_neox gpt_oss granite granitemoe helium hunyuan_v1_dense hunyuan_v1_moe llama
    minimax_m2 ministral ministral3 mistral mixtral olmo olmo2 olmo3 olmoe opt phi phi3 qwen2 qwen3 qwen3_moe
    seed_oss smollm3 starcoder2
""")
# Packed, and with layers so like Llama's that `packed/lean.py` runs them.
LEAN = _names("llama mistral qwen2 qwen3")
# Every matrix is a linear layer that is only ever called, so `compact.py` may replace it.
COMPACT = _names("""
    apertus arcee cohere cohere2 ernie4_5 exaone4 gemma gemma2 gemma3_text glm glm4 gpt_neox granite helium
    hunyuan_v1_dense llama ministral ministral3 mistral olmo olmo2 olmo3 phi phi3 qwen2 qwen3 seed_oss smollm3
    starcoder2
""")
PACKED_ENCODER_DECODERS = _names("bart marian mbart mt5 pegasus t5")
# Rows of different lengths can be padded at the left and decoded together.
STACKED = _names("""
    biogpt bitnet bloom codegen deepseek_v2 deepseek_v3 exaone falcon glm4_moe_lite gpt_neo gptj internlm3 mpt
    nemotron persimmon qwen2_moe stablelm xglm
""")
# Recurrent layers that keep their state when given several tokens on top of it. Others drop it.
CONTINUES = _names("""
    bamba falcon_h1 granitemoehybrid lfm2 lfm2_moe mamba2 nemotron_h qwen3_5_moe_text qwen3_5_text qwen3_next
""")
CONTINUES_WHEN_RECORDING = _names("falcon_mamba mamba")
# The state lives in the model's own modules, where sequences would mix, or cannot be read in chunks.
UNCACHED = _names("cpmant moshi recurrent_gemma xlm")
# Attention is written out, with a score for each pair of tokens.
WITHOUT_SDPA = _names("bloom gemma2 gpt_neo gpt_oss mpt xglm")
# Positions are looked up in a table, which has no row beyond the trained length.
POSITION_TABLE = _names("""
    bart biogpt blenderbot blenderbot-small codegen ctrl gpt2 gpt_bigcode gpt_neo gptj marian mbart mpt mvp
    openai-gpt opt pegasus plbart
""")
# Activations exceed 65,504, the largest float16.
OVERFLOWS_FLOAT16 = _names("gemma2 gemma3_text gemma3n_text glm4 longt5 mt5 t5 t5gemma umt5")
# Those that are shown pictures, by the whole model's `model_type`, and the processor for each.
SEEING = {
    "gemma3": "Gemma3Processor",
    "idefics3": "Idefics3Processor",
    "llava": "LlavaProcessor",
    "qwen2_vl": "Qwen2VLProcessor",
    "qwen2_5_vl": "Qwen2_5_VLProcessor",
    "qwen3_5": "Qwen3VLProcessor",
    "qwen3_vl": "Qwen3VLProcessor",
    "smolvlm": "Idefics3Processor",  # its own differs only for video, and needs another library for that
}
# Each tile of a picture passes through the tower apart.
SEES_IN_TILES = _names("idefics3 smolvlm")
