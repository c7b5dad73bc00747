"""GGUF files with the header of a large model and a hole where its weights would be."""

import math
import struct

from plimsoll.catalog.quants import TENSOR_BLOCKS

F32, Q4_K, Q6_K = 0, 12, 14


def _text(value):
    return struct.pack("<Q", len(value.encode())) + value.encode()


def _value(value):
    if isinstance(value, str):
        return struct.pack("<I", 8) + _text(value)
    if isinstance(value, list):
        return struct.pack(f"<IIQ{len(value)}i", 9, 5, len(value), *value)
    return struct.pack("<If", 6, value) if isinstance(value, float) else struct.pack("<II", 4, value)


def write_sparse(path, architecture, settings, tensors):
    """`tensors` maps a name to its shape and type."""
    metadata = {"general.architecture": architecture, "general.file_type": 15, "tokenizer.ggml.model": "none"}
    metadata |= {f"{architecture}.{key}": value for key, value in settings.items()}
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    header += b"".join(_text(key) + _value(value) for key, value in metadata.items())
    offset = 0
    for name, (shape, kind) in tensors.items():
        header += _text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)
        weights, size = TENSOR_BLOCKS[kind]
        offset += -(-math.prod(shape) // weights * size // 32) * 32
    with path.open("wb") as file:
        file.write(header)
        file.truncate(-(-len(header) // 32) * 32 + offset)
    return path


def write_llama(path, layers, hidden, feed_forward, heads, kv_heads, context, experts=0, vocabulary=32000):
    """Quantised as Q4_K_M is: Q4_K, with Q6_K for the output and in half of the layers."""
    keys = hidden // heads * kv_heads
    tensors = {
        "token_embd.weight": ((hidden, vocabulary), Q4_K),
        "output_norm.weight": ((hidden,), F32),
        "output.weight": ((hidden, vocabulary), Q6_K),
    }
    each, suffix = ((experts,), "_exps") if experts else ((), "")
    for index in range(layers):
        finer = Q6_K if index % 2 else Q4_K
        block = {
            "attn_norm": ((hidden,), F32),
            "attn_q": ((hidden, hidden), Q4_K),
            "attn_k": ((hidden, keys), Q4_K),
            "attn_v": ((hidden, keys), finer),
            "attn_output": ((hidden, hidden), Q4_K),
            "ffn_norm": ((hidden,), F32),
            f"ffn_gate{suffix}": ((hidden, feed_forward, *each), Q4_K),
            f"ffn_up{suffix}": ((hidden, feed_forward, *each), Q4_K),
            f"ffn_down{suffix}": ((feed_forward, hidden, *each), finer),
        } | ({"ffn_gate_inp": ((hidden, experts), F32)} if experts else {})
        tensors |= {f"blk.{index}.{name}.weight": tensor for name, tensor in block.items()}
    settings = {
        **{"block_count": layers, "embedding_length": hidden, "feed_forward_length": feed_forward},
        **{"attention.head_count": heads, "attention.head_count_kv": kv_heads, "context_length": context},
        **{"attention.layer_norm_rms_epsilon": 1e-5, "vocab_size": vocabulary},
    } | ({"expert_count": experts, "expert_used_count": 8} if experts else {})
    return write_sparse(path, "llama", settings, tensors)


def write_13b(path):
    return write_llama(path, layers=40, hidden=5120, feed_forward=13824, heads=40, kv_heads=40, context=16384)
