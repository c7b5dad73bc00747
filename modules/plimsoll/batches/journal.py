"""The finished rows of an unfinished batch, kept beside its output so that it can resume."""

import contextlib
import json
from dataclasses import asdict
from pathlib import Path

from plimsoll.batches.results import Result
from plimsoll.core.files import write_atomically


class Journal:
    """Its first line says what the results are results of. Those of another job are not used."""

    def __init__(self, output: Path, job: str) -> None:
        self.path = output.with_name(f"{output.name}.progress")
        self.results: dict[int, Result] = {}
        first, *lines = self.path.read_bytes().split(b"\n") if self.path.exists() else [b""]
        self.was_another_job = bool(first) and first != job.encode()
        for line in [] if self.was_another_job else lines:
            with contextlib.suppress(ValueError, TypeError):  # a crash may have cut the last one
                index, values = json.loads(line)
                self.results[index] = Result(**values)
        write_atomically(self.path, f"{job}\n" + "".join(_entry(*item) for item in self.results.items()))

    def add(self, index: int, result: Result) -> None:
        with self.path.open("a") as file:
            file.write(_entry(index, result))


def _entry(index: int, result: Result) -> str:
    return json.dumps([index, asdict(result)]) + "\n"
