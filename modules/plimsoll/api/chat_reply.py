"""The reply of /v1/chat/completions."""

from collections.abc import Sequence

from plimsoll.api.conversation import function_call
from plimsoll.api.openai_shapes import envelope, finish_reason, notices, token_logprobs, usage
from plimsoll.api.run import Added, Reply, Run
from plimsoll.api.wire import LAST_FRAME, Frames, Json, frame
from plimsoll.core.events import TokenLogprob


def whole_chat(run: Run, with_logprobs: bool) -> Json:
    choices = [
        {
            "index": reply.index,
            "message": _message(reply),
            "logprobs": _logprobs(reply.logprobs) if with_logprobs else None,
            "finish_reason": finish_reason(reply),
        }
        for reply in run.to_its_end().replies
    ]
    return (
        envelope(run, "chat.completion", "chatcmpl-")
        | {"choices": choices, "usage": usage(run)}
        | notices(run)
    )


def chat_frames(run: Run, with_usage: bool) -> Frames:
    head = envelope(run, "chat.completion.chunk", "chatcmpl-")

    def chunk(reply: Reply, delta: Json, **more: object) -> Json:
        return head | {"choices": [{"index": reply.index, "delta": delta, "finish_reason": None, **more}]}

    for reply in run.replies:
        yield frame(chunk(reply, {"role": "assistant", "content": ""}))
    for event in run:
        if isinstance(event, Added):
            more = {"logprobs": _logprobs(event.logprobs)} if event.logprobs else {}
            yield frame(chunk(event.reply, _delta(event), **more))
        else:
            yield frame(chunk(event.reply, {}, finish_reason=finish_reason(event.reply)) | notices(run))
    if with_usage:
        yield frame(head | {"choices": [], "usage": usage(run)})
    yield LAST_FRAME


def _message(reply: Reply) -> Json:
    calls = [function_call(f"call_{call.id}", call.name, call.text) for call in reply.calls]
    optional = {"reasoning_content": reply.text("thought"), "tool_calls": calls}
    content = reply.text("answer") or (None if calls else "")
    return {"role": "assistant", "content": content, "refusal": None} | {
        key: value for key, value in optional.items() if value
    }


def _delta(added: Added) -> Json:
    if (block := added.block) is None:
        return {}
    if block.kind != "call":
        return {"content" if block.kind == "answer" else "reasoning_content": added.text}
    opening = function_call(f"call_{block.id}", block.name, "")
    part = opening if added.opens_block else {"function": {"arguments": added.text}}
    return {"tool_calls": [{"index": block.call_index} | part]}


def _logprobs(logprobs: Sequence[TokenLogprob]) -> Json:
    return {"content": token_logprobs(logprobs), "refusal": []}
