"""How the model that an adapter names is related to the one that is loaded, going by their names.

Shapes cannot tell: Mistral 7B and Llama 3 8B have the same ones, and so has every fine-tune of either.
"""

import re
from collections.abc import Sequence
from typing import Literal

from plimsoll.catalog.hub.hub_id import parse_hub_id

Kinship = Literal["same", "unsure", "other"]

_IN_HUB_CACHE = re.compile(r"models--(.+?)--([^/]+)/snapshots/")
_PACKAGING = re.compile(
    r"(?<![a-z0-9])(gguf|mlx|hf|meta|unsloth|bnb|awq|gptq|ud"
    r"|\d+ ?bit|(bf|fp|f)(8|16|32)|i?q\d(_\w+)?)(?![a-z0-9])"
)
_SIZE = re.compile(r"(?<![\d.])\d+(?:\.\d+)?[bm](?![a-z])")


def shown(name: str) -> str:
    """A hub id where it is one, however it was written."""
    if cached := _IN_HUB_CACHE.search(name):
        return f"{cached[1]}/{cached[2]}"
    hub_id = parse_hub_id(name)
    return hub_id.repository if hub_id else name


def kinship(named: str, models_names: Sequence[str]) -> Kinship:
    """Only published names, which give a size, can show another model: a folder may be called anything."""
    wanted, names = _title(named), [_title(name) for name in models_names]
    if not named or _letters(wanted) in map(_letters, names):
        return "same"
    sizes = {size for name in names for size in _SIZE.findall(name)}
    own_sizes, family = set(_SIZE.findall(wanted)), re.search(r"[a-z]{3,}", wanted)
    if not (sizes and family and (own_sizes or parse_hub_id(shown(named)))):
        return "unsure"
    is_of_the_family = any(family[0] in name for name in names)
    return "unsure" if is_of_the_family and (own_sizes & sizes or not own_sizes) else "other"


def _title(name: str) -> str:
    return _PACKAGING.sub(" ", re.split(r"[/\\]", shown(name).rstrip("/\\"))[-1].lower())


def _letters(title: str) -> str:
    return re.sub(r"[\W_]", "", title)
