"""Writes small model files in each format."""

import hashlib
import json
import shutil
import struct

import numpy as np

LLAMA = {
    "general.architecture": "llama",
    "general.file_type": 15,
    "llama.context_length": 4096,
    "llama.block_count": 2,
    "tokenizer.ggml.model": "gpt2",
}
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "max_position_embeddings": 2048,
    "num_hidden_layers": 1,
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def _encode(value):
    """A GGUF type and its bytes."""
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        items = [_encode(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0] if items else 4, len(items)) + b"".join(b for _, b in items)
    kind, code = {bool: (7, "?"), int: (4, "I"), float: (12, "d")}[type(value)]
    return kind, struct.pack(f"<{code}", value)


def gguf(metadata=LLAMA, tensors=("token_embd.weight", "output.weight"), ggml_type=0, width=64):
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        kind, data = _encode(value)
        header += _encode(key)[1] + struct.pack("<I", kind) + data
    for index, name in enumerate(tensors):
        header += _encode(name)[1] + struct.pack("<IQQIQ", 2, width, 2, ggml_type, index * width * 8)
    weights = np.random.default_rng(0).bytes(len(tensors) * width * 8)
    return header + (bytes(-len(header) % 32) + weights if tensors else b"")


def split_gguf(stem, count):
    return {
        f"{stem}-{number:05}-of-{count:05}.gguf": gguf(
            (LLAMA if number == 1 else {}) | {"split.count": count}
        )
        for number in range(1, count + 1)
    }


def safetensors(dtype="BF16"):
    header = json.dumps({"weight": {"dtype": dtype, "shape": [64], "data_offsets": [0, 128]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(128)


def folder_files(**config):
    return {
        "config.json": json.dumps(CONFIG | config).encode(),
        "tokenizer.json": b"{}",
        "model.safetensors": safetensors(),
    }


def write_files(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


def write_snapshot(cache, repository, files, commit="a" * 40, main=True):
    folder = cache / f"models--{repository.replace('/', '--')}"
    for name, content in files.items():
        link = folder / "snapshots" / commit / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(write(folder / "blobs" / hashlib.sha256(content).hexdigest(), content))
    if main:
        write(folder / "refs/main", commit.encode())
    return folder / "snapshots" / commit


def write_ollama(store, place, content, kind="model"):
    digest = hashlib.sha256(content).hexdigest()
    layer = {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"}
    write(store / "manifests" / place, {"schemaVersion": 2, "layers": [layer]})
    return write(store / "blobs" / f"sha256-{digest}", content)


def _random_weights(shapes):
    generator = np.random.default_rng(0)
    return {name: generator.normal(0, 0.1, shape).astype(np.float16) for name, shape in shapes.items()}


def write_tiny_llama(folder, tokenizer_folder):
    from safetensors.numpy import save_file

    shutil.copytree(tokenizer_folder, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((folder / "config.json").read_bytes())
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 2}
    write(folder / "config.json", config | sizes | {"num_hidden_layers": 1})
    matrices = [f"self_attn.{x}_proj" for x in "qkvo"] + [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    shapes = {"embed_tokens": (config["vocab_size"], 64), "norm": 64}
    shapes |= {f"layers.0.{name}": (64, 64) for name in matrices}
    shapes |= {f"layers.0.{name}_layernorm": 64 for name in ("input", "post_attention")}
    weights = _random_weights({f"model.{name}.weight": shape for name, shape in shapes.items()})
    save_file(weights, folder / "model.safetensors")
    return folder


def _q8_0(weights):
    blocks = weights.astype(np.float32).reshape(-1, 32)
    scales = np.abs(blocks).max(axis=1, keepdims=True) / 127
    return np.hstack([scales.astype(np.float16).view(np.int8), np.round(blocks / scales).astype(np.int8)])


def ggml(quantised=False):
    """GGJT version 3, with four query heads that share two key heads, as Llama 2 70B shares its own."""
    words = [b"", b"", b"", *(bytes([byte]) for byte in range(256)), b" a"]
    shapes = {"tok_embeddings": (len(words), 128), "norm": 128, "output": (len(words), 128)}
    shapes |= {f"layers.0.attention.w{x}": (64 if x in "kv" else 128, 128) for x in "qkvo"}
    shapes |= {f"layers.0.feed_forward.w{x}": (128, 128) for x in "123"}
    shapes |= {f"layers.0.{name}_norm": 128 for name in ("attention", "ffn")}
    data = b"tjgg" + struct.pack("<8I", 3, len(words), 128, 32, 4, 1, 32, 7 if quantised else 0)
    data += b"".join(struct.pack("<I", len(word)) + word + struct.pack("<f", 0) for word in words)
    for name, weights in _random_weights(shapes).items():
        label = f"{name}.weight".encode()
        kind, stored = (8, _q8_0(weights)) if quantised and weights.ndim == 2 else (0, weights.astype("f4"))
        data += struct.pack(f"<{3 + weights.ndim}I", weights.ndim, len(label), kind, *weights.shape[::-1])
        data += label
        data += bytes(-len(data) % 32) + stored.tobytes()
    return data
