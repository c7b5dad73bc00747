"""What a sentence-transformers folder says should happen before and after its transformer."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plimsoll.core.errors import PlimsollError

# In the order in which their vectors are joined.
POOLINGS: Mapping[str, str] = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_LATER_STEPS = ("Dense", "Normalize", "LayerNorm", "Dropout")
_PROMPT_NAMES: Mapping[str, tuple[str, ...]] = {
    "query": ("query",),
    "document": ("document", "passage", "corpus"),
}


@dataclass(frozen=True)
class Step:
    kind: str  # one of _LATER_STEPS
    folder: Path
    config: Mapping[str, Any]


@dataclass(frozen=True)
class Recipe:
    poolings: tuple[str, ...]
    pools_prompt: bool  # whether a prompt's tokens count in the pooling
    steps: tuple[Step, ...]
    prompts: Mapping[str | None, str]  # by purpose; under None the default one
    lower_case: bool
    longest_input: int | None
    dimensions: int | None  # where only the first of them are kept


def read_recipe(folder: Path) -> Recipe:
    """Raises PlimsollError, or OSError where a file is missing."""
    try:
        return _read(folder)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise PlimsollError(
            f"The sentence-transformers settings in {folder} are damaged ({type(error).__name__}: {error}). "
            "Download the model again."
        ) from None


def _read(folder: Path) -> Recipe:
    modules = [(_kind(each["type"]), each["path"]) for each in _json(folder / "modules.json")]
    kinds = [kind for kind, _ in modules]
    is_known = kinds[:2] == ["Transformer", "Pooling"] and set(kinds[2:]) <= set(_LATER_STEPS)
    if not is_known or modules[0][1] or any("/" in path or path == ".." for _, path in modules):
        raise PlimsollError(
            f"Its modules are {', '.join(kinds) or 'none'}. Plimsoll runs a Transformer in the folder "
            f"itself, then Pooling, then any of {', '.join(_LATER_STEPS)}. Choose another embedding model."
        )
    pooling = _json(folder / modules[1][1] / "config.json")
    modes = pooling.get("pooling_mode") or [mode for mode, key in POOLINGS.items() if pooling.get(key)]
    modes = (modes,) if isinstance(modes, str) else tuple(modes or ["mean"])
    if unknown := set(modes) - set(POOLINGS):
        raise PlimsollError(f"Plimsoll does not know the pooling {min(unknown)}. Choose another model.")
    transformer = _optional(folder / "sentence_bert_config.json")
    if "message" in transformer.get("modality_config", ()):
        raise PlimsollError(
            "It puts each text through a chat template, which Plimsoll does not do for embeddings. "
            "Choose another embedding model."
        )
    overall = _optional(folder / "config_sentence_transformers.json")
    longest = transformer.get("max_seq_length")
    longest = longest or _optional(folder / "tokenizer_config.json").get("model_max_length")
    return Recipe(
        modes,
        pooling.get("include_prompt") is not False,
        tuple(
            Step(kind, folder / path, _json(folder / path / "config.json") if kind == "Dense" else {})
            for kind, path in modules[2:]
        ),
        _prompts(overall),
        bool(transformer.get("do_lower_case")),
        _positive(longest),
        _positive(overall.get("truncate_dim")),
    )


def _positive(value: object) -> int | None:
    return value if type(value) is int and value > 0 else None


def _kind(class_name: str) -> str:
    """A class from the model's own code keeps its whole name, and so is never taken for a known one."""
    return class_name.rpartition(".")[2] if class_name.startswith("sentence_transformers.") else class_name


def _prompts(config: Mapping[str, Any]) -> dict[str | None, str]:
    named = config.get("prompts") or {}
    prompts: dict[str | None, str] = {None: str(named.get(config.get("default_prompt_name")) or "")}
    for purpose, names in _PROMPT_NAMES.items():
        prompts[purpose] = str(next(filter(None, map(named.get, names)), prompts[None]))
    return prompts


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _optional(path: Path) -> Any:
    return _json(path) if path.is_file() else {}
