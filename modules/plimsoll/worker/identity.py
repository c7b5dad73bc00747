"""What must be the same for a loaded model to compute the same states."""

import hashlib
import json
from importlib import metadata
from pathlib import Path

from plimsoll import __version__
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.heavy import LoadReport
from plimsoll.loaders.registry import all_loaders

# They change speed, room or nothing. Any other option counts, also one that is added later.
_WITHOUT_EFFECT = {
    *("n_ctx", "n_batch", "n_seq", "threads", "mmap", "mlock"),
    *("memory_budget", "force", "drafting", "model_draft"),
}


def identity(facts: ModelFacts, report: LoadReport) -> str:
    """A digest of the model's files, its library's version, its device and its options."""
    options = report.options
    values = options.model_dump(mode="json", exclude=_WITHOUT_EFFECT)
    if options.rope_scaling != "none":
        values["n_ctx"] = options.n_ctx  # which sets how far positions are stretched
    values["lora"] = [(each.scale, str(each.weights), _marks(each.files)) for each in facts.adapters]
    libraries = all_loaders()[options.loader].libraries.values() if options.loader else ()
    versions = [__version__, *map(metadata.version, libraries)]
    described = json.dumps(
        [_files(facts), versions, report.device, report.long_positions, values], sort_keys=True
    )
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def _files(facts: ModelFacts) -> list[object]:
    """Reading gigabytes for a checksum would double the time to load, so sizes and dates stand in."""
    files = (
        sorted(filter(lambda file: file.is_file(), facts.path.iterdir()))
        if facts.path.is_dir()
        else [facts.path]
    )
    projector = [facts.projector] if facts.projector and facts.projector.exists() else []
    return [str(facts.path.resolve()), facts.size_bytes, _marks(files + projector)]


def _marks(files: list[Path]) -> list[object]:
    return [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
