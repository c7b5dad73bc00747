"""Sending extensions' logits processors along with a request."""

import json
from collections.abc import Mapping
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
    processors = []
    for offer in list_of(LogitsProcessor)(result):
        if not (isinstance(offer.target, str) and all(offer.target.partition(":"))):
            raise PlimsollError(f'A target is a string "module:name", and {offer.target!r} is not.')
        if not isinstance(offer.settings, Mapping):
            raise PlimsollError(f"The settings of {offer.target} are not a dictionary.")
        try:
            settings = json.dumps(_plain(offer.settings), allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise PlimsollError(f"The settings of {offer.target} are not JSON: {error}.") from None
        processors.append(Processor(extension.code(offer.target), settings, revision))
    return processors


def _plain(value: Any) -> Any:
    """`json` would turn a key such as a token's id into a string without a word."""
    if isinstance(value, Mapping):
        if strays := [key for key in value if not isinstance(key, str)]:
            raise TypeError(f"the key {strays[0]!r} is not a string")
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _switch_off(extension: Extension, fault: ProcessorFailed) -> None:
    error = ModuleNotFoundError(fault.words) if fault.lacks_module else PlimsollError(fault.words)
    extension.fail(f"its logits processor {fault.target}", describe_fault(error, extension.found.folder))
