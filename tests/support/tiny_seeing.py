"""Tiny random models that see, of each family, with SmolVLM's tokenizer."""

import json

from tests.support.tiny_models import _ATTENTION, _COMMON

_MARKERS = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
_MARKERS += ["<start_of_image>", "<image_soft_token>", "<end_of_image>"]
_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% for part in m.content %}"
    "{% if part.type == 'image' %}PICTURE{% else %}{{ part.text }}{% endif %}{% endfor %}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_TEXT = _COMMON | _ATTENTION | {"vocab_size": 49344, "head_dim": 64, "pad_token_id": 0}
_TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_TOWER |= {"image_size": 64, "patch_size": 8, "initializer_range": 0.1}
_QWEN_TOWER = {"depth": 3, "num_heads": 2, "patch_size": 14, "initializer_range": 0.1}
_LATER_QWEN_TOWER = _QWEN_TOWER | {"hidden_size": 32, "intermediate_size": 32, "out_hidden_size": 128}
_BY_ROW_AND_COLUMN = {"rope_type": "default", "rope_theta": 500.0, "mrope_section": [8, 12, 12]}
_QWEN_TEXT = _TEXT | {"rope_parameters": _BY_ROW_AND_COLUMN}
_HYBRID = {
    "layer_types": ["linear_attention", "full_attention"],
    "rope_parameters": _BY_ROW_AND_COLUMN | {"partial_rotary_factor": 1.0},
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
    **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 16),
}


def _tiled(name, ids):
    config = {"text_config": _TEXT | {"model_type": "llama"}, "vision_config": _TOWER, "scale_factor": 2}
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 64}}
    return name, config | {"image_token_id": ids("<image>")}, "<image>", sizes, {"image_seq_len": 16}


def _qwen(name, ids, text, tower):
    tokens = ("vision_start_token_id", "image_token_id", "vision_end_token_id", "video_token_id")
    config = {"text_config": text, "vision_config": tower} | dict(
        zip(tokens, map(ids, _MARKERS), strict=False)
    )
    images = {"image_processor_type": "Qwen2VLImageProcessor", "patch_size": 14}
    images |= {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    return name, config, "".join(_MARKERS[:3]), images, {}


def _gemma(ids):
    text = _TEXT | {"num_hidden_layers": 6, "query_pre_attn_scalar": 64, "sliding_window": 24}
    config = {"text_config": text, "vision_config": _TOWER, "mm_tokens_per_image": 16}
    config |= {"image_token_index": ids("<image_soft_token>")}
    return (
        "Gemma3",
        config,
        "<start_of_image>",
        {"size": {"height": 64, "width": 64}},
        {"image_seq_length": 16},
    )


def _llava(ids):
    config = {"text_config": _TEXT | {"model_type": "llama"}, "image_token_index": ids("<image>")}
    images = {"image_processor_type": "CLIPImageProcessor", "size": {"shortest_edge": 64}, "crop_size": 64}
    processor = {
        "patch_size": 8,
        "num_additional_image_tokens": 1,
        "vision_feature_select_strategy": "default",
    }
    return "Llava", config | {"vision_config": _TOWER}, "<image>", images, processor


# Each gives its classes' name, its config, what its template writes, and the settings of its processors.
SEEING_FAMILIES = {
    "idefics3": lambda ids: _tiled("Idefics3", ids),
    "smolvlm": lambda ids: _tiled("SmolVLM", ids),
    "gemma3": _gemma,
    "llava": _llava,
    "qwen2_vl": lambda ids: _qwen(
        "Qwen2VL", ids, _QWEN_TEXT, _QWEN_TOWER | {"embed_dim": 32, "hidden_size": 128}
    ),
    "qwen2_5_vl": lambda ids: _qwen(
        "Qwen2_5_VL", ids, _QWEN_TEXT, _LATER_QWEN_TOWER | {"fullatt_block_indexes": [1]}
    ),
    "qwen3_vl": lambda ids: _qwen(
        "Qwen3VL", ids, _QWEN_TEXT, _LATER_QWEN_TOWER | {"deepstack_visual_indexes": [0]}
    ),
    "qwen3_5": lambda ids: _qwen("Qwen3_5", ids, _TEXT | _HYBRID, _LATER_QWEN_TOWER),
}


def build_seeing_model(family, folder, tokenizer_folder):
    import torch
    import transformers

    named = {"boi_token": _MARKERS[4], "image_token": _MARKERS[5], "eoi_token": _MARKERS[6]}
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        tokenizer_folder, **({"extra_special_tokens": named} if family == "gemma3" else {})
    )
    tokenizer.add_tokens(_MARKERS, special_tokens=True)
    name, config, written, images, processor = SEEING_FAMILIES[family](tokenizer.convert_tokens_to_ids)
    tokenizer.chat_template = _TEMPLATE.replace("PICTURE", written)
    torch.manual_seed(0)
    config = getattr(transformers, f"{name}Config")(**config, tie_word_embeddings=False, pad_token_id=0)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    for weights in model.parameters():  # some projectors start at zero, and would hide the picture
        if weights.ndim > 1 and not weights.any():
            torch.nn.init.normal_(weights, std=0.1)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    images = {"image_processor_type": f"{name}ImageProcessor"} | images
    (folder / "preprocessor_config.json").write_text(json.dumps(images))
    (folder / "processor_config.json").write_text(json.dumps(processor))
