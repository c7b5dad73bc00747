"""The page's batch: one at a time, on a thread that belongs to no page."""

import hashlib
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from plimsoll.batches.rows import parse_rows, read_text
from plimsoll.batches.run import Batch, BatchRun, Summary
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Stage, Work
from plimsoll.engine.backend import Backend
from plimsoll.options.batch import BatchOptions
from plimsoll.options.parameters import Sampling
from plimsoll.plugins.extensions import Extensions
from plimsoll.prompts.renderer import Renderer

OUTPUT_FORMATS = ("txt", "jsonl", "csv")
_log = logging.getLogger(__name__)
_MOST_NOTES = 50


@dataclass(frozen=True)
class BatchView:
    name: str = ""  # of the input; empty before the first batch
    running: bool = False
    stage: Stage | None = None
    output: Path | None = None  # holds the rows so far, once there are any
    summary: str = ""
    error: str | None = None
    notes: tuple[str, ...] = ()  # notices and bad rows


class Batches:
    def __init__(
        self,
        folder: Path,
        backend: Callable[[], Backend],
        renderer: Renderer,
        sampling: Callable[[ModelFacts], Sampling],
        extensions: Extensions,
    ) -> None:
        self._extensions = extensions
        self._folder = folder
        self._backend = backend
        self._renderer = renderer
        self._sampling = sampling
        self._lock = threading.RLock()
        self._view = BatchView()
        self._work = Work()

    def view(self) -> BatchView:
        return self._view

    def start(self, source: Path, output_format: str, options: BatchOptions) -> None:
        """The same file again, with the same model and sampling, resumes. A mistake raises at once."""
        if output_format not in OUTPUT_FORMATS:
            raise PlimsollError(f"The output's format must be one of {', '.join(OUTPUT_FORMATS)}.")
        text = read_text(source)
        rows = parse_rows(text, source.name, options.column)
        folder = self._folder / hashlib.sha256(text.encode()).hexdigest()[:12]
        output = folder / f"{source.stem[:50]}-results.{output_format}"
        with self._lock:
            if self._view.running:
                raise PlimsollError("A batch is already running. Stop it, or wait for it to end.")
            work = self._work = Work(lambda stage: self._update(stage=stage, output=output))
            backend = self._backend()

            def run() -> Summary:
                sampling = self._sampling(backend.wait_until_ready(work.cancel).facts).options
                batch = Batch(rows, output, sampling, options)
                return BatchRun(batch, backend, self._renderer, work, self._note, self._extensions).run()

            self._view = BatchView(source.name, running=True, stage=Stage("Waiting for the model"))
            threading.Thread(target=self._run, args=[run], name="batch", daemon=True).start()

    def stop(self) -> None:
        self._work.cancel.set()

    def _run(self, run: Callable[[], Summary]) -> None:
        summary, error = "", None
        try:
            summary = str(run())
        except Cancelled:
            summary = "Stopped. Run the same file again to resume."
        except PlimsollError as failure:
            error = str(failure)
        except Exception as failure:
            _log.exception("A batch failed.")
            error = f"The batch failed with {type(failure).__name__}: {failure}"
        self._update(running=False, stage=None, summary=summary, error=error)

    def _note(self, note: str) -> None:
        with self._lock:
            notes = self._view.notes
            more = "There are more. JSONL and CSV output give each row's error."
            self._update(notes=(*notes[:_MOST_NOTES], note if len(notes) < _MOST_NOTES else more))

    def _update(self, **changes: Any) -> None:
        with self._lock:
            self._view = replace(self._view, **changes)
