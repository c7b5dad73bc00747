"""HTTP to a server on this computer, with little work at this end: the client shares the model's cores."""

import http.client
import json
import time
from contextlib import closing
from typing import Any

from peers_harness.peer import Arrival, Ask, PeerFailed, Reply

_PATIENCE_SECONDS = 900


def timed_lines(port: int, path: str, body: object = None) -> tuple[float, list[tuple[float, bytes]]]:
    """When the request was sent, and when each line of its answer came. Parsing waits until the end."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_PATIENCE_SECONDS)) as connection:
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            connection.connect()
            sent_at = time.perf_counter()
            connection.request(method, path, data, {"Content-Type": "application/json"})
            response = connection.getresponse()
            if response.status != 200:
                reason = response.read().decode(errors="replace")
                raise PeerFailed(f"{path} answered {response.status}: {reason}")
            return sent_at, [(time.perf_counter(), line) for line in response]
        except (OSError, http.client.HTTPException) as error:
            raise PeerFailed(f"{path} did not answer: {error}") from error


def fetch(port: int, path: str, body: object = None) -> Any:
    _, lines = timed_lines(port, path, body)
    return json.loads(b"".join(line for _, line in lines))


def openai_chat(port: int, ask: Ask, more: dict[str, object]) -> Reply:
    body = {"messages": ask.chat, "max_tokens": ask.tokens, **ask.sampling, **more}
    body |= {"stream": True, "stream_options": {"include_usage": True}}
    sent_at, lines = timed_lines(port, "/v1/chat/completions", body)
    reply = Reply(sent_at)
    for at, line in lines:
        frame = json.loads(line.removeprefix(b"data: ")) if line.startswith(b"data: {") else {}
        if "error" in frame:
            raise PeerFailed(str(frame["error"]))
        for choice in frame.get("choices", ()):
            if text := choice["delta"].get("content"):
                reply.arrivals.append(Arrival(at, text))
        if usage := frame.get("usage"):
            reply.tokens, reply.prompt_tokens = usage["completion_tokens"], usage["prompt_tokens"]
            reply.cached_tokens = usage["prompt_tokens_details"]["cached_tokens"]
    return with_text(reply)


def with_text(reply: Reply) -> Reply:
    if not (reply.arrivals and reply.tokens):
        raise PeerFailed("The reply was empty, or came without a count of its tokens.")
    return reply
