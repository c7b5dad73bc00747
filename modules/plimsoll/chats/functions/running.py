"""One call: checking its arguments, running it, and cutting its result to size."""

import concurrent.futures
import json
import threading
from collections.abc import Callable
from typing import Any

from plimsoll.chats.functions.offer import Offered
from plimsoll.chats.functions.record import CallRecord
from plimsoll.core.errors import PlimsollError
from plimsoll.core.text import whole_characters
from plimsoll.prompts.calls.tools import Tool
from plimsoll.prompts.calls.values import is_plain_json

_LOOK_SECONDS = 0.05
_MOST_CHARACTERS_PER_TOKEN = 16
_LONGEST_COMPLAINT = 300


def failed(call: CallRecord, why: object) -> CallRecord:
    return call.but(state="failed", result=whole_characters(f"Error: {why}"))


def checked_arguments(text: str, tool: Tool) -> dict[str, Any]:
    try:
        arguments = json.loads(text or "{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict) or not is_plain_json(arguments):
        raise PlimsollError("The arguments must be a JSON object.")
    arguments = json.loads(whole_characters(json.dumps(arguments, ensure_ascii=False)))
    if complaint := _complaint(arguments, tool):
        raise PlimsollError(f"The arguments do not fit {tool.name}: {complaint[:_LONGEST_COMPLAINT]}.")
    return dict(arguments)


def _complaint(arguments: object, tool: Tool) -> str | None:
    import jsonschema  # slow to import, and most chats make no call
    import referencing

    try:
        kind = jsonschema.validators.validator_for(tool.parameters, jsonschema.Draft202012Validator)
        # With a registry of its own, it fetches no address that a schema names.
        validator = kind(dict(tool.parameters), registry=referencing.Registry())
        error = jsonschema.exceptions.best_match(validator.iter_errors(arguments))  # type: ignore[arg-type]
    except Exception:  # the schema is at fault, so the function has to judge
        return None
    return None if error is None else ": ".join(filter(None, [".".join(map(str, error.path)), error.message]))


def run_call(call: CallRecord, offered: Offered, stop: threading.Event) -> CallRecord:
    """On a thread of its own, so that Stop never waits for a function."""
    future: concurrent.futures.Future[CallRecord] = concurrent.futures.Future()

    def run() -> None:
        outcome = None
        try:
            with offered.extension.guard(f"its function {call.name}"):
                outcome = _called(call, offered, stop) if offered.extension.is_running else None
        finally:
            future.set_result(outcome or failed(call, f"The function {call.name} is no longer available."))

    threading.Thread(target=run, name="function", daemon=True).start()
    while not concurrent.futures.wait([future], timeout=_LOOK_SECONDS).done and not stop.is_set():
        pass
    if stop.is_set() and not (future.done() and future.result().state == "done"):
        return call.but(state="stopped", result="The user stopped this call. It may have had an effect.")
    return future.result()


def _called(call: CallRecord, offered: Offered, stop: threading.Event) -> CallRecord:
    try:
        result: object = offered.function.call(json.loads(call.arguments), stop)
    except PlimsollError as problem:
        return failed(call, problem)
    if not isinstance(result, str):
        raise PlimsollError(f"It gave {type(result).__name__} where str was wanted.")
    return call.but(state="done", result=whole_characters(result))


def cut_to(call: CallRecord, tokens: int, count: Callable[[str], int]) -> CallRecord:
    kept = call.result[: tokens * _MOST_CHARACTERS_PER_TOKEN]
    while (counted := count(kept)) > tokens and kept:
        kept = kept[: len(kept) * tokens * 19 // (counted * 20)]
    if kept == call.result:
        return call
    mark = f"[Cut to fit the context: these are the first {len(kept):,} of {len(call.result):,} characters.]"
    return call.but(result=f"{kept}\n{mark}", is_cut=True)
