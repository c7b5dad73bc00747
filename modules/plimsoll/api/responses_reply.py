"""The reply of /v1/responses."""

import itertools
from collections.abc import Iterator, Mapping

from plimsoll.api.errors import ApiError
from plimsoll.api.openai_shapes import notices, token_logprobs
from plimsoll.api.run import Added, Block, Run
from plimsoll.api.wire import Frames, Json, named_frame, new_id

_ID_PREFIXES = {"thought": "rs_", "answer": "msg_", "call": "fc_"}
_EVENT_STEMS = {"thought": "reasoning_text", "answer": "output_text", "call": "function_call_arguments"}


class ResponseWriter:
    def __init__(self, run: Run, echoed: Json, namespaced: Mapping[str, Json]) -> None:
        self._namespaced = namespaced
        self._run, self._reply = run, run.replies[0]
        self._numbers = itertools.count()
        self._head: Json = echoed | {
            "temperature": run.sampling.temperature,
            "top_p": run.sampling.top_p,
            "id": new_id("resp_"),
            "object": "response",
            "created_at": run.created,
            "model": run.model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
        }

    def whole(self) -> Json:
        self._run.to_its_end()
        return self._final()

    def frames(self) -> Frames:
        yield self._event("created", response=self._head)
        yield self._event("in_progress", response=self._head)
        blocks = self._reply.blocks
        for event in self._run:
            if isinstance(event, Added) and (block := event.block):
                if event.opens_block:
                    yield from self._closing(blocks[-2]) if len(blocks) > 1 else ()
                    yield from self._opening(block)
                if event.text:
                    more = {"logprobs": token_logprobs(event.logprobs)} if block.kind == "answer" else {}
                    yield self._about(block, f"{_EVENT_STEMS[block.kind]}.delta", delta=event.text, **more)
        yield from self._closing(blocks[-1]) if blocks else ()
        final = self._final()
        yield self._event(final["status"], response=final)

    def failure(self, problem: ApiError) -> str:
        """Some clients look for the first event, and OpenAI's own raise on the second."""
        failed = self._head | {"status": "failed", "error": {"code": "server_error", "message": str(problem)}}
        error = {"type": "error", "code": "server_error", "message": str(problem), "param": None}
        return self._event("failed", response=failed) + named_frame(
            error | problem.openai() | {"sequence_number": next(self._numbers)}
        )

    def _final(self) -> Json:
        totals = self._run.totals
        usage = {
            "input_tokens": totals.prompt,
            "input_tokens_details": {"cached_tokens": totals.cached, "cache_write_tokens": 0},
            "output_tokens": totals.reply,
            "output_tokens_details": {"reasoning_tokens": self._run.thought_tokens()},
            "total_tokens": totals.prompt + totals.reply,
        }
        cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return (
            self._head
            | {
                "status": "completed",
                "output": [self._item(block) for block in self._reply.blocks],
                "usage": usage,
            }
            | (cut if self._reply.cut_short else {})
            | notices(self._run)
        )

    def _opening(self, block: Block) -> Iterator[str]:
        empty: Json = {"arguments": ""} if block.kind == "call" else {"content": []}
        item = self._item(block) | empty | {"status": "in_progress"}
        yield self._event("output_item.added", output_index=self._reply.blocks.index(block), item=item)
        if block.kind != "call":
            yield self._about(block, "content_part.added", part=_part(Block(block.kind)))

    def _closing(self, block: Block) -> Iterator[str]:
        name = f"{_EVENT_STEMS[block.kind]}.done"
        if block.kind == "call":
            yield self._about(block, name, name=self._item(block)["name"], arguments=block.text)
        else:
            part = _part(block)
            yield self._about(block, name, **{key: part[key] for key in ("text", "logprobs") if key in part})
            yield self._about(block, "content_part.done", part=part)
        yield self._event(
            "output_item.done", output_index=self._reply.blocks.index(block), item=self._item(block)
        )

    def _item(self, block: Block) -> Json:
        is_cut = self._reply.cut_short and block is self._reply.blocks[-1]
        item = {"id": _ID_PREFIXES[block.kind] + block.id, "status": "incomplete" if is_cut else "completed"}
        if block.kind == "call":
            call = {"call_id": f"call_{block.id}", "name": block.name, "arguments": block.text}
            return {"type": "function_call", **item, **call, **self._namespaced.get(block.name, {})}
        if block.kind == "thought":
            return {"type": "reasoning", **item, "summary": [], "content": [_part(block)]}
        return {"type": "message", **item, "role": "assistant", "content": [_part(block)]}

    def _about(self, block: Block, kind: str, /, **fields: object) -> str:
        place = {
            "item_id": _ID_PREFIXES[block.kind] + block.id,
            "output_index": self._reply.blocks.index(block),
        }
        return self._event(kind, **place, **({} if block.kind == "call" else {"content_index": 0}), **fields)

    def _event(self, kind: str, /, **fields: object) -> str:
        return named_frame({"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields})


def _part(block: Block) -> Json:
    if block.kind == "thought":
        return {"type": "reasoning_text", "text": block.text}
    return {
        "type": "output_text",
        "text": block.text,
        "annotations": [],
        "logprobs": token_logprobs(block.logprobs),
    }
