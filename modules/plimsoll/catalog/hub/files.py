"""Which of a repository's files make up one model."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath

from plimsoll.catalog.hub.hub_id import HubId
from plimsoll.catalog.inspecting.model_folder import is_model_folder, weight_files
from plimsoll.catalog.projectors import choose_projector
from plimsoll.catalog.quants import nearest_to_default, quant_in_name
from plimsoll.catalog.shards import group_files, whole_name
from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation

_COMPANION = re.compile(r"mmproj|imatrix\.gguf$|^imatrix|^mtp-|^ggml-vocab-", re.IGNORECASE)
_SMALL_FILE = re.compile(r".*\.(json|jinja|model|tiktoken)|(merges|vocab)\.txt")
_MODULE_FILE = re.compile(r"\d+_\w+/(config\.json|model\.safetensors|pytorch_model\.bin)")
_NOT_NEEDED = re.compile(r".*\.index\.json|.*_results\.json|trainer_state\.json")


class NotOffered(PlimsollError):
    """The hub answered, but does not have this model or will not give it."""


class Gated(NotOffered):
    """It would give it to someone with the right access token."""


def gguf_sets(files: Collection[str]) -> dict[str, list[str]]:
    """Each model's files, under its quant, or under its file name where the quant does not tell it apart."""
    ggufs = [file for file in files if file.lower().endswith(".gguf")]
    sets = group_files([file for file in ggufs if not _COMPANION.search(PurePosixPath(file).name)])
    quants = {name: quant_in_name(name) for name in sets}
    uses = Counter(quants.values())
    return {quant if quant and uses[quant] == 1 else name: sets[name] for name, quant in quants.items()}


def choose_set(sets: Mapping[str, Sequence[str]], choice: str | None) -> str | None:
    """The key of the set that `choice` means: a quant, or a file with or without its folder."""
    if not choice or choice == "latest":
        return nearest_to_default(sets) if sets else None
    wanted = whole_name(choice).lower()
    names = {key: whole_name(files[0]).lower() for key, files in sets.items()}
    exact = [key for key, name in names.items() if wanted in (key.lower(), name, PurePosixPath(name).name)]
    spellings = (wanted.upper(), f"UD-{wanted.upper()}")
    by_quant = [key for key, name in names.items() if quant_in_name(name) in spellings]
    return min(exact or by_quant, key=len, default=None)


def files_to_fetch(hub_id: HubId, files: Collection[str]) -> list[str]:
    """Weights come last, so that a folder whose download was interrupted never looks complete."""
    top_level = [file for file in files if "/" not in file]
    if not hub_id.choice and is_model_folder(top_level):
        # A sentence-transformers model keeps its pooling and dense layers in numbered folders.
        return _module_files(files) + _folder_files(top_level)
    sets = gguf_sets(files)
    if key := choose_set(sets, hub_id.choice):
        projector = choose_projector(sets[key][0], files, one_model=True)
        return [projector, *sets[key]] if projector else sets[key]
    if sets:
        raise NotOffered(f"{hub_id.repository} has no {hub_id.choice}. It has: {', '.join(sorted(sets))}.")
    if is_model_folder(top_level):
        convert = Installation.locate().command("convert")
        raise NotOffered(
            f"{hub_id.repository} has no GGUF files. Leave out “:{hub_id.choice}”, or make that quant with: "
            f"{convert} {hub_id.repository} --to gguf --quant {hub_id.choice}"
        )
    raise NotOffered(
        f"{hub_id.repository} has neither GGUF files nor a config.json with safetensors or PyTorch weights. "
        "Look for a repository of the same model with GGUF in its name."
    )


def _module_files(files: Collection[str]) -> list[str]:
    found = [file for file in files if _MODULE_FILE.fullmatch(file)] if "modules.json" in files else []
    return sorted(
        file
        for file in found
        if file.replace("pytorch_model.bin", "model.safetensors") not in {*found} - {file}
    )


def _folder_files(names: list[str]) -> list[str]:
    weights = weight_files(names)
    index = "pytorch_model.bin.index.json" if weights[0].endswith(".bin") else "model.safetensors.index.json"
    small = [
        name
        for name in names
        if name == index or (_SMALL_FILE.fullmatch(name) and not _NOT_NEEDED.fullmatch(name))
    ]
    return sorted(small) + weights
