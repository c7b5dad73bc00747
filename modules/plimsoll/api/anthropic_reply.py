"""The reply of /v1/messages."""

import json

from plimsoll.api.errors import ApiError
from plimsoll.api.openai_shapes import notices
from plimsoll.api.run import Added, Block, Run
from plimsoll.api.wire import Frames, Json, named_frame, new_id

PING = named_frame({"type": "ping"})
_DELTAS = {
    "thought": ("thinking_delta", "thinking"),
    "answer": ("text_delta", "text"),
    "call": ("input_json_delta", "partial_json"),
}


def whole_message(run: Run) -> Json:
    reply = run.to_its_end().replies[0]
    return (
        _message(run) | {"content": [_block(block) for block in reply.blocks]} | _ending(run) | notices(run)
    )


def message_frames(run: Run) -> Frames:
    yield named_frame({"type": "message_start", "message": _message(run)})
    reply = run.replies[0]
    for event in run:
        if isinstance(event, Added) and (block := event.block):
            index = reply.blocks.index(block)
            if event.opens_block:
                if index:
                    yield named_frame({"type": "content_block_stop", "index": index - 1})
                empty = _block(Block(block.kind, block.name, id=block.id))
                yield named_frame({"type": "content_block_start", "index": index, "content_block": empty})
            if event.text:
                kind, key = _DELTAS[block.kind]
                delta = {"type": kind, key: event.text}
                yield named_frame({"type": "content_block_delta", "index": index, "delta": delta})
    if reply.blocks:
        yield named_frame({"type": "content_block_stop", "index": len(reply.blocks) - 1})
    yield named_frame({"type": "message_delta", "delta": _ending(run), "usage": _usage(run)} | notices(run))
    yield named_frame({"type": "message_stop"})


def message_failure(problem: ApiError) -> str:
    return named_frame(problem.anthropic())


def _message(run: Run) -> Json:
    return {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": run.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": _usage(run),
    }


def _usage(run: Run) -> Json:
    """Here the cached tokens are not part of the input's."""
    totals = run.totals
    return {
        "input_tokens": totals.prompt - totals.cached,
        "cache_read_input_tokens": totals.cached,
        "cache_creation_input_tokens": 0,
        "output_tokens": totals.reply,
    }


def _ending(run: Run) -> Json:
    reply = run.replies[0]
    assert reply.done
    if reply.cut_short:
        return {"stop_reason": "max_tokens", "stop_sequence": None}
    if reply.calls:
        return {"stop_reason": "tool_use", "stop_sequence": None}
    if reply.done.stop_string in run.sampling.stop:  # as opposed to the template's own
        return {"stop_reason": "stop_sequence", "stop_sequence": reply.done.stop_string}
    return {"stop_reason": "end_turn", "stop_sequence": None}


def _block(block: Block) -> Json:
    if block.kind == "thought":
        return {"type": "thinking", "thinking": block.text, "signature": ""}
    if block.kind == "answer":
        return {"type": "text", "text": block.text}
    return {
        "type": "tool_use",
        "id": f"toolu_{block.id}",
        "name": block.name,
        "input": _arguments(block.text),
    }


def _arguments(text: str) -> Json:
    """Empty for a call that the length limit cut off, as the stop reason then tells."""
    try:
        arguments = json.loads(text, parse_constant=str)
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}
