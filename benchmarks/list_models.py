"""Times the model list over 100 GGUF files, each with a real vocabulary and the tensors of a 32-layer model.

    python benchmarks/list_models.py VOCABULARY.gguf

The vocabulary is one of llama.cpp's test files, such as models/ggml-vocab-qwen2.gguf (151,936 words).
The weights are holes in sparse files.
"""

import argparse
import os
import statistics
import struct
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "modules"))

from plimsoll.catalog import Catalog
from plimsoll.catalog.inspecting.gguf_header import read_header
from plimsoll.core.folders import Folders
from plimsoll.options.settings import SettingsStore

MODELS, TENSORS, ROUNDS = 100, 291, 5
TENSOR_BYTES = 2048 * 2048 * 2


def write_models(folder: Path, vocabulary: Path) -> None:
    header = bytearray(vocabulary.read_bytes()[: read_header(vocabulary).whole_size])
    header[8:16] = struct.pack("<Q", TENSORS)
    for index in range(TENSORS):
        name = f"blk.{index // 9}.part_{index % 9}.weight".encode()
        header += (
            struct.pack("<Q", len(name))
            + name
            + struct.pack("<IQQIQ", 2, 2048, 2048, 1, index * TENSOR_BYTES)
        )
    folder.mkdir()
    for index in range(MODELS):
        with (folder / f"model-{index}.gguf").open("wb") as file:
            file.write(header)
            file.truncate(len(header) + 32 + TENSORS * TENSOR_BYTES)
            os.fsync(file.fileno())


def drop_from_page_cache(folder: Path) -> None:
    if sys.platform == "linux":
        for path in folder.iterdir():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def seconds_to_list(catalog: Catalog) -> float:
    start = time.perf_counter()
    models = catalog.list()
    seconds = time.perf_counter() - start
    assert sum(facts.name.startswith("model-") and not facts.problem for facts in models) == MODELS
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vocabulary", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        folders = Folders(Path(scratch), Path(scratch))
        write_models(folders.models, parser.parse_args().vocabulary)
        rounds = []
        for _ in range(ROUNDS):
            drop_from_page_cache(folders.models)
            first, second = (Catalog(folders, SettingsStore(folders.settings)) for _ in range(2))
            rounds.append([seconds_to_list(catalog) for catalog in (first, second, second)])
    labels = ("first list, from the disk (Linux only)", "first list, from the page cache", "later lists")
    for label, times in zip(labels, zip(*rounds, strict=True), strict=True):
        print(f"{statistics.median(times):.3f} s  {label}")


if __name__ == "__main__":
    main()
