"""Which models MLX can run, judged without importing it."""

import importlib.util
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, Final

from plimsoll.core.installation import Installation
from plimsoll.core.model import ModelFacts

# mlx_lm.utils.MODEL_REMAPPING: architectures that mlx-lm runs with the code of another.
RUN_AS: Final[Mapping[str, str]] = {
    "deepseek_v41_text": "deepseek_v41",
    "falcon_mamba": "mamba",
    "gemma4_unified": "gemma4",
    "iquestcoder": "llama",
    "joyai_llm_flash": "deepseek_v3",
    "kimi_k2": "deepseek_v3",
    "llava": "mistral3",
    "minimax_m2": "minimax",
    "mistral": "llama",
    "phi-msft": "phixtral",
    "qwen2_5_vl": "qwen2_vl",
    "xverse": "llama",
}


def obstacle(facts: ModelFacts) -> str | None:
    """Why MLX cannot run this model, as a clause."""
    if facts.format not in ("safetensors", "pytorch", "mlx"):
        return f"it is a {facts.format.upper()} file, and MLX reads folders"
    if facts.encoder_decoder:
        return "it is an encoder-decoder model, and mlx-lm has none"
    config = _read_config(facts.path)
    if config.get("model_file"):
        return f"it brings Python code of its own ({config['model_file']}), which Plimsoll does not run"
    if not facts.architecture:
        return "its config.json names no model_type"
    if facts.architecture == "olmo":  # mlx-lm's OLMo is another model of that name, and exits when imported
        return "mlx-lm lacks its architecture (olmo)"
    if not _has_architecture(facts.architecture):
        return (
            f"mlx-lm lacks its architecture ({facts.architecture}) in version {version('mlx-lm')}, "
            f"and `{Installation.locate().upgrading('mlx-lm')}` may bring one that has it"
        )
    if facts.architecture == "recurrent_gemma":
        return "mlx-lm's results for RecurrentGemma differ from transformers'"
    if method := _unreadable_quantisation(config, facts.path):
        return f"it is quantised with {method}, which MLX cannot read"
    return None


def foreign_quantisation(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """The settings of a quantiser other than MLX's; empty if there is none."""
    if config.get("quantization"):
        return {}
    text_config = config.get("text_config")
    for part in (config, text_config if isinstance(text_config, dict) else {}):
        if isinstance(settings := part.get("quantization_config"), dict):
            return settings
    return {}


def _unreadable_quantisation(config: Mapping[str, Any], folder: Path) -> str | None:
    if config.get("quantize_activations"):
        return "quantised activations"
    settings = foreign_quantisation(config)
    if not settings:
        return "NVIDIA ModelOpt" if (folder / "hf_quant_config.json").exists() else None
    method = str(settings.get("quant_method", "bitsandbytes")).lower()
    if method == "awq":
        layout = (settings.get("bits", 4), str(settings.get("version", "gemm")).lower())
        return None if layout == (4, "gemm") else "a kind of AWQ other than 4-bit GEMM"
    # mlx-lm accepts GPTQ too, but unpacks it as if it were AWQ.
    return {"mxfp4": None, "gptq": "GPTQ", "fp8": "FP8"}.get(method, method)


def _has_architecture(name: str) -> bool:
    spec = importlib.util.find_spec("mlx_lm")
    if not (spec and spec.origin):
        return True  # that the library is missing is the better thing to say, and its state says it
    models = Path(spec.origin).with_name("models")
    return RUN_AS.get(name, name) in {file.stem for file in models.glob("*.py")}


def _read_config(folder: Path) -> Mapping[str, Any]:
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}  # the catalog reports it
    return config if isinstance(config, dict) else {}
