"""Which vision projector belongs to a GGUF model."""

import contextlib
import functools
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from plimsoll.catalog.paths import path_from, visible_children
from plimsoll.catalog.quants import quant_in_name
from plimsoll.catalog.shards import whole_name
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.options.load import LoadOptions

_BEST_FIRST = ("F16", "BF16", "Q8_0", "F32")


def is_projector(name: str) -> bool:
    name = PurePosixPath(name).name.lower()
    return "mmproj" in name and name.endswith(".gguf")


def projector_name(model_file: str, copy_of: Path | None) -> str:
    """One serves every quant of the model."""
    quant = (quant_in_name(copy_of.name) if copy_of else None) or "F16"
    return f"mmproj-{_title(model_file)}-{quant}.gguf"


def choose_projector(model_file: str, files: Collection[str], one_model: bool = False) -> str | None:
    """Of the files beside it: one with its name, or else one that no other model there could claim."""
    projectors = [file for file in files if is_projector(file)]
    if not projectors:
        return None
    own = _title(model_file).lower()
    titles = {
        _title(file).lower() for file in files if file.lower().endswith(".gguf") and not is_projector(file)
    }
    named = {title: [file for file in projectors if _bears(file, title)] for title in titles | {own}}
    fitting = named[own] or (projectors if one_model else [])
    if not fitting and all(named[title] for title in titles - {own}):
        taken = {file for each in named.values() for file in each}
        fitting = [file for file in projectors if file not in taken and own.startswith(_kinship(file))]

    def rank(file: str) -> tuple[int, str]:
        quant = quant_in_name(file)
        return _BEST_FIRST.index(quant) if quant in _BEST_FIRST else len(_BEST_FIRST), file

    return min(fitting, key=rank, default=None)


def projector_beside(path: Path) -> Path | None:
    """A repository on the hub may keep each quant in a folder, and the projector at its top."""
    snapshot = next((folder for folder in path.parents if folder.parent.name == "snapshots"), None)
    for folder in dict.fromkeys((path.parent, snapshot or path.parent)):
        names = [child.name for child in visible_children(folder)]
        if name := choose_projector(path.name, names, one_model=bool(snapshot)):
            return folder / name
    return None


def with_projector(
    facts: ModelFacts, shape: ModelShape, options: LoadOptions, folder: Path | None = None
) -> tuple[ModelFacts, ModelShape]:
    """As the option `mmproj` has it. `folder` is where one that is named may also lie."""
    if (options.mmproj or "").lower() == "none":
        shape = replace(shape, senses_bytes=0) if facts.format == "gguf" else shape
        return replace(facts, sees=False, projector=None), shape
    if facts.format != "gguf":
        # A fine-tune may have dropped its tower and kept the config that tells of one. Only headers show it.
        has_no_tower = shape.bytes_by_type and not shape.senses_bytes
        return replace(facts, sees=False) if has_no_tower else facts, shape
    if options.mmproj:
        places = [
            path_from(options.mmproj),
            *(each / options.mmproj for each in (folder, facts.path.parent) if each),
        ]
        if not (found := next((place for place in places if place.is_file()), None)):
            where = f" or a name in {folder}" if folder else ""
            raise PlimsollError(f"There is no vision projector “{options.mmproj}”. Give its path{where}.")
        facts = replace(facts, sees=True, projector=found)
    with contextlib.suppress(OSError):  # the load will say why
        shape = replace(shape, senses_bytes=facts.projector.stat().st_size) if facts.projector else shape
    return facts, shape


def _bears(projector: str, title: str) -> bool:
    return _title(projector).lower() in (title, f"{title}-model")


@functools.lru_cache(4096)  # a list of models asks this of each file for each model beside it
def _title(file: str) -> str:
    title = re.sub(r"\.gguf$", "", whole_name(PurePosixPath(file).name), flags=re.IGNORECASE)
    title = re.sub(r"[-._]?mmproj", "", title, flags=re.IGNORECASE)
    if quant := quant_in_name(f"-{title}"):
        title = re.sub(rf"(^|[-._])(UD-)?{quant}$", "", title, flags=re.IGNORECASE)
    return title.strip("-._")


def _kinship(projector: str) -> str:
    """How the name of its model must begin. Many are called just mmproj-model-f16.gguf."""
    first_word = re.split(r"[-._]", _title(projector).lower())[0]
    return "" if first_word == "model" else first_word
