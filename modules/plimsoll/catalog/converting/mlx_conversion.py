"""Makes a folder for MLX from a Hugging Face folder."""

import importlib.util
import re
from pathlib import Path

from plimsoll.catalog.converting.conversion import refuse_to_overwrite, scratch_beside, title_of
from plimsoll.catalog.disk import require_room
from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.extension import is_foreign
from plimsoll.loaders.mlx import MlxLoader
from plimsoll.loaders.mlx.support import obstacle
from plimsoll.processes.subtask import run_subtask

_QUANT = re.compile(r"(?:Q|INT)?([234568])(?:[-_ ]?BITS?|_[01]|_K(?:_[SML])?)?")


def checked_bits(text: str) -> int:
    """A GGUF name such as Q4_K_M stands for its number of bits."""
    if not (match := _QUANT.fullmatch(text.strip().upper())):
        raise PlimsollError(
            f"“{text}” is not a quant that MLX makes. Give the bits: 2, 3, 4, 5, 6 or 8. "
            "Without --quant the weights keep their precision."
        )
    return int(match[1])


def default_name(source: ModelFacts, bits: int | None) -> str:
    return f"{title_of(source)}-mlx-{bits}bit" if bits else f"{title_of(source)}-mlx"


def convert_to_mlx(source: ModelFacts, output: Path, bits: int | None, work: Work) -> None:
    """Without `bits`, the weights stay as they are, bit for bit."""
    _check_source(source)
    refuse_to_overwrite(output)
    label = f"Converting {title_of(source)}"
    share = (bits + 1) / (32 if source.quant == "float32" else 16) if bits else 1
    require_room(output.parent, int(source.size_bytes * share), label, "choose another disk with --output")
    try:
        with scratch_beside(output) as scratch:
            folder = scratch / "model"
            folder.mkdir()
            work.report(label)
            run_subtask(
                f"{MlxLoader.package}.export:export",
                *(source, folder, bits, label),
                work=work,
                role="The converter",
                environment=MlxLoader().environment,
            )
            refuse_to_overwrite(output)
            folder.rename(output)  # cannot replace a file, or a folder that holds anything
    except OSError as error:
        raise PlimsollError(f"Could not write {output}: {error.strerror}. Choose another --output.") from None


def _check_source(source: ModelFacts) -> None:
    if source.format in ("gguf", "ggml", "mlx") or is_foreign(source):
        state = "quantised for MLX already" if source.format == "mlx" else f"a {source.format.upper()} file"
        raise PlimsollError(f"{source.name} is {state}. Convert the model that it was made from.")
    if source.problem:
        raise PlimsollError(source.problem)
    for module, library in MlxLoader().libraries.items():
        if not importlib.util.find_spec(module):
            cure = Installation.locate().installing("mlx")
            raise PlimsollError(f"Converting to MLX needs {library}, which is not installed. Run `{cure}`.")
    if cause := obstacle(source):
        raise PlimsollError(f"{source.name} cannot be converted for MLX: {cause}. Load it with transformers.")
