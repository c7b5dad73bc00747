"""Sending extensions' logits processors along with a request."""

from dataclasses import replace
from functools import partial
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import ProcessorFailed
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Job, Request
from plimsoll.extension.values import Context, LogitsProcessor
from plimsoll.plugins.extension import Extension, list_of
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.faults import describe_fault
from plimsoll.plugins.offers import checked_code, checked_settings
from plimsoll.worker.protocol import Processor

_HOOK = "logits_processors"


def submit_with_processors(
    extensions: Extensions, backend: Backend, request: Request, context: Context
) -> Job:
    """An extension whose processor fails is switched off by the job's reader, before the job's last event."""
    asked = {extension.name: extension for extension in extensions.having(_HOOK)}
    processors: list[Processor] = []
    for extension in asked.values():
        check = partial(_checked, extension, extensions.revision)
        processors += extension.call(_HOOK, check, context=context) or ()
    if not processors:
        return backend.submit(request)
    job = backend.submit(replace(request, processors=(*request.processors, *processors)))
    job.on_fault = lambda fault: _switch_off(asked[fault.extension], fault)
    return job


def _checked(extension: Extension, revision: int, result: Any) -> list[Processor]:
    return [
        Processor(
            checked_code(extension, each.target), checked_settings(each.settings, each.target), revision
        )
        for each in list_of(LogitsProcessor)(result)
    ]


def _switch_off(extension: Extension, fault: ProcessorFailed) -> None:
    error = ModuleNotFoundError(fault.words) if fault.lacks_module else PlimsollError(fault.words)
    extension.fail(f"its logits processor {fault.target}", describe_fault(error, extension.found.folder))
