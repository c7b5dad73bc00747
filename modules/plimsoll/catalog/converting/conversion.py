"""Makes a GGUF file from a Hugging Face folder, an old GGML file or another GGUF file."""

import contextlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Final

import psutil

from plimsoll.catalog import ollama
from plimsoll.catalog.converting.converters import converters_folder
from plimsoll.catalog.disk import require_room
from plimsoll.catalog.projectors import projector_beside, projector_name
from plimsoll.catalog.quants import MAKEABLE_BITS, quant_in_name
from plimsoll.catalog.shards import whole_name
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.embedding.recipe import read_recipe
from plimsoll.loaders.extension import is_foreign
from plimsoll.processes.subtask import run_subtask

_log = logging.getLogger(__name__)
_STEPS = "plimsoll.catalog.converting.steps"
_SAME_PRECISION: Final[Mapping[str | None, str]] = {"bfloat16": "BF16", "float16": "F16", "float32": "F32"}
_WRITTEN_DIRECTLY = ("F32", "F16", "BF16", "Q8_0")  # by the converter, with no larger file on the way
_SCRATCH_PREFIX = ".plimsoll-converting-"


def checked_quant(text: str) -> str:
    quant = text.strip().upper().replace("-", "_").replace("FP", "F")
    quant = f"{quant}_M" if f"{quant}_M" in MAKEABLE_BITS else quant
    if quant not in MAKEABLE_BITS:
        raise PlimsollError(
            f"“{text}” is not a quant that can be made here. Choose from {', '.join(MAKEABLE_BITS)}."
        )
    return quant


def default_name(source: ModelFacts, quant: str | None) -> str:
    quant = quant or _unchanged_quant(source)
    return f"{title_of(source)}-{quant}.gguf" if quant else f"{title_of(source)}.gguf"


def bits_per_weight(source: ModelFacts) -> float:
    return _bits(_unchanged_quant(source))


def refuse_to_overwrite(output: Path) -> None:
    if os.path.lexists(output):
        raise PlimsollError(f"{output} already exists. Remove it, or choose another name with --output.")


def convert_to_gguf(
    source: ModelFacts, output: Path, quant: str | None, cache: Path, work: Work
) -> list[Path]:
    """Without `quant`, the weights keep their precision. Gives the new files: with a projector, two."""
    _check_source(source, quant)
    refuse_to_overwrite(output)
    steps = _steps(source, quant)
    source_bits = bits_per_weight(source)
    needed = sum(int(source.size_bytes * _bits(step) / source_bits) for step in steps)
    require_room(output.parent, needed, f"Converting {source.name}", "choose another disk with --output")
    try:
        with scratch_beside(output) as scratch:
            made = {output: _make(source, steps, scratch, cache, work)}
            if source.sees:
                made = _make_projector(source, output, scratch, cache, work) | made
            for place, finished in made.items():
                _publish(finished, place)
            return list(made)
    except OSError as error:
        raise PlimsollError(f"Could not write {output}: {error.strerror}. Choose another --output.") from None


def _check_source(source: ModelFacts, quant: str | None) -> None:
    if source.problem and source.format != "ggml":
        raise PlimsollError(source.problem)
    if is_foreign(source):
        raise PlimsollError(f"{source.name} is in an extension's format, which cannot be converted.")
    if source.format == "mlx":
        raise PlimsollError(f"{source.name} is quantised for MLX. Convert the model that it was made from.")
    if source.kind == "embedding" and source.format != "gguf":
        _check_modules(source)
    if source.format == "gguf" and quant in (None, source.quant):
        raise PlimsollError(
            f"{source.name} is already GGUF ({source.quant}). To make another quant, name it with --quant."
        )
    if source.format in ("gguf", "ggml") and quant not in (None, source.quant) and _bits(source.quant) < 8:
        _log.warning(
            "%s is already %s; quantising it again loses more than starting from 16 bits.",
            source.name,
            source.quant,
        )


def _check_modules(source: ModelFacts) -> None:
    """The converter would leave out, without a word, what a GGUF file has no place for."""
    recipe = read_recipe(source.path)
    kept = {"Normalize", "Dropout", *(["Dense"] if source.architecture == "gemma3_text" else [])}
    lost = [f"{step.kind} module" for step in recipe.steps if step.kind not in kept]
    if recipe.poolings not in (("mean",), ("cls",), ("lasttoken",)):
        lost.append(f"{' and '.join(recipe.poolings)} pooling")
    if lost:
        raise PlimsollError(
            f"A GGUF file cannot hold the {lost[0]} of {source.name}, so its vectors would differ. "
            "Use the folder as it is."
        )


def _unchanged_quant(source: ModelFacts) -> str | None:
    return source.quant if source.format in ("gguf", "ggml") else _SAME_PRECISION.get(source.quant, "F16")


def _bits(quant: str | None) -> float:
    return MAKEABLE_BITS.get(quant or "", 4.5)


def _steps(source: ModelFacts, quant: str | None) -> list[str | None]:
    """The quant of each file that is written, in order."""
    unchanged = _unchanged_quant(source)
    if source.format == "gguf" or (source.format != "ggml" and quant in _WRITTEN_DIRECTLY):
        return [quant]
    return [unchanged] if quant in (None, unchanged) else [unchanged, quant]


def _run(work: Work, step: str, *arguments: object) -> None:
    offline = {"HF_HUB_OFFLINE": "1"}
    run_subtask(f"{_STEPS}:{step}", *arguments, work=work, role="The converter", environment=offline)


def _make_projector(
    source: ModelFacts, output: Path, scratch: Path, cache: Path, work: Work
) -> dict[Path, Path]:
    """By where it belongs. Nothing if another quant has left one there."""
    place = output.with_name(projector_name(output.name, source.projector))
    if os.path.lexists(place) or (source.projector and source.projector == projector_beside(output)):
        return {}
    made = scratch / place.name
    if source.projector:
        shutil.copyfile(source.projector, made)
        return {place: made}
    work.report(f"Converting the vision projector of {title_of(source)}")
    try:
        _run(work, "convert_projector", converters_folder(cache, work), source.path, title_of(source), made)
    except Cancelled:
        raise
    except PlimsollError as error:
        _log.warning("%s will write but not see pictures. %s", output.name, error)
        return {}
    return {place: made}


def _make(source: ModelFacts, steps: list[str | None], scratch: Path, cache: Path, work: Work) -> Path:
    run = partial(_run, work)
    name, converted, quantised = title_of(source), scratch / "converted.gguf", scratch / "quantised.gguf"
    if source.format == "gguf":
        converted = source.path
    else:
        converters = converters_folder(cache, work)
        work.report(f"Converting {name}")
        if source.format == "ggml":
            run("convert_ggml", converters, source.path, name, converted)
        else:
            run("convert_folder", converters, source.path, name, converted, steps[0])
        if len(steps) == 1:
            return converted
    work.report(f"Quantising {name} to {steps[-1]}")
    run("quantise", converted, name, quantised, steps[-1])
    return quantised


def title_of(source: ModelFacts) -> str:
    """The model's name without its owner, its quant or a file's ending."""
    if source.source == ollama.SOURCE:
        return source.name.rpartition("/")[2].replace(":", "-")
    if source.format not in ("gguf", "ggml"):
        is_snapshot = source.path.parent.name == "snapshots"
        return source.path.parents[1].name.rpartition("--")[2] if is_snapshot else source.path.name
    title = re.sub(r"(\.ggmlv\d)?(\.(gguf|ggml|bin))?", "", whole_name(source.path.name), flags=re.IGNORECASE)
    if quant := quant_in_name(title):
        title = re.sub(rf"[-._]{quant}$", "", title, flags=re.IGNORECASE)
    return title or "model"


@contextlib.contextmanager
def scratch_beside(output: Path) -> Iterator[Path]:
    output.parent.mkdir(parents=True, exist_ok=True)
    for left_over in output.parent.glob(f"{_SCRATCH_PREFIX}*"):  # by a run that was killed
        owner = left_over.name.removeprefix(_SCRATCH_PREFIX).partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(left_over, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{_SCRATCH_PREFIX}{os.getpid()}-", dir=output.parent) as scratch:
        yield Path(scratch)


def _publish(finished: Path, output: Path) -> None:
    try:
        output.hardlink_to(finished)  # unlike a rename, this cannot replace a file that came meanwhile
    except OSError:
        refuse_to_overwrite(output)
        finished.rename(output)  # on a disk without hard links
