"""`doctor --smoke-test`: whether each loader makes sense with a small real model."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from plimsoll.app import Runtime
from plimsoll.cli.loading import load_in_terminal
from plimsoll.cli.progress import terminal_work
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Failed, Text
from plimsoll.core.folders import Folders
from plimsoll.core.installation import Installation
from plimsoll.core.prompt import Prompt
from plimsoll.core.work import Work
from plimsoll.engine.job import Request
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

_FOLDER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_READY_GGUF = "HuggingFaceTB/SmolLM2-360M-Instruct-GGUF:Q8_0"  # for where there is no PyTorch to convert with
_PROMPT, _EXPECTED = "Monday, Tuesday, Wednesday, Thursday,", "Friday"


def smoke_test(loaders: Sequence[str], folders: Folders) -> int:
    """Without `loaders`, each usable one. It has a data folder of its own, so no setting plays a part."""
    failed = False
    with (
        tempfile.TemporaryDirectory(prefix="plimsoll-") as data,
        closing(Runtime(replace(folders, data=Path(data)))) as runtime,
    ):
        usable = [state.name for state in runtime.loaders.checked_states() if state.usable]
        if not (loaders or usable):
            raise PlimsollError(f"No loader is usable. `{Installation.locate().command('doctor')}` says why.")
        for loader in loaders or usable:
            try:
                with terminal_work() as work:
                    known = runtime.loaders.by_name.get(loader)
                    model = _gguf(runtime, usable, work) if known and known.needs_gguf else _FOLDER
                    _require_sense(runtime, loader, model, work)
                print(f"{loader} works.")
            except PlimsollError as error:
                failed = True
                print(f"{loader} fails. {error}")
    return int(failed)


def _gguf(runtime: Runtime, usable: Sequence[str], work: Work) -> str:
    if "transformers" not in usable:
        return _READY_GGUF
    kept = runtime.folders.cache / "smoke-test.gguf"
    return str(kept if kept.exists() else runtime.catalog.convert(_FOLDER, kept, "Q8_0", work).path)


def _require_sense(runtime: Runtime, loader: str, model: str, work: Work) -> None:
    backend = load_in_terminal(runtime, model, LoadOptions(loader=loader, n_ctx=256, drafting=False), work)
    events = list(backend.submit(Request(Prompt(_PROMPT), SamplingOptions(temperature=0, max_new_tokens=3))))
    if isinstance(events[-1], Failed):
        raise PlimsollError(events[-1].message)
    if _EXPECTED not in (text := "".join(event.text for event in events if isinstance(event, Text))):
        raise PlimsollError(f"After “{_PROMPT}” the model wrote “{text}”, not “{_EXPECTED}”.")
