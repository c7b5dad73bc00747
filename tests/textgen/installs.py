"""textgen folders, put together from the samples or from a few lines."""

import hashlib
import json
import shutil

from tests.support.sparse_gguf import F32, write_sparse

MODELS = ("tiny-chat-1b-Q4_K_M.gguf", "harbour-7b.Q5_K_M.gguf")


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict) else content
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return root


def log(*rows, **metadata):
    return {"internal": list(map(list, rows)), "metadata": metadata}


def add_model(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    keys = {"block_count": 1, "context_length": 8192, "embedding_length": 32, "attention.head_count": 1}
    write_sparse(path, "llama", keys, {"token_embd.weight": ((32, 32), F32)})


def full_install(samples, home):
    """Every sample, but for those that share a name with another."""
    parts = {
        "characters": ("characters", "made/characters", "made/cards"),
        "presets": ("presets-2023", "presets-current", "made/presets"),
        "instruction-templates": ("instruction-templates/turn-form", "instruction-templates/jinja-form"),
        "grammars": ("grammars",),
        "logs": [f"made/logs/gen{number}" for number in (1, 2, 3, 4)],
    }
    for folder, origins in parts.items():
        for origin in (samples / "textgen" / each for each in origins):
            files = (path for path in origin.rglob("*") if path.is_file())
            write(home / folder, {path.relative_to(origin): path.read_bytes() for path in files})
    for name in MODELS:
        add_model(home / "models" / name)
    shutil.copyfile(samples / "textgen/made/config-user.yaml", home / "models/config-user.yaml")
    shutil.copyfile(samples / "textgen/made/CMD_FLAGS.txt", home / "CMD_FLAGS.txt")
    shutil.copyfile(samples / "textgen/settings-template.yaml", home / "settings.yaml")
    others = {
        "prompts/QA.txt": "Question: Why?\nAnswer:\n",
        "logs/notebook/Tides.txt": "The tide came in",
        "extensions/gallery/script.py": "raise SystemExit",
        "loras/sailor/adapter_config.json": "{}",
    }
    return write(home, others)


def fingerprint(root):
    return {
        path.relative_to(root): (
            path.is_file() and hashlib.sha256(path.read_bytes()).digest(),
            path.stat().st_mtime_ns,
        )
        for path in root.rglob("*")
    }
