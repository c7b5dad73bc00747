"""The request and reply of /v1/completions."""

import codecs
from collections.abc import Sequence
from typing import Any

from pydantic import Field, StrictInt

from plimsoll.api.echo import Echo
from plimsoll.api.errors import ApiError
from plimsoll.api.openai_shapes import Completing, envelope, finish_reason, finite, notices, usage
from plimsoll.api.run import Added, Reply, Run
from plimsoll.api.wire import LAST_FRAME, Frames, Json, frame
from plimsoll.core.events import TokenLogprob

Texts = str | list[str] | list[StrictInt] | list[list[StrictInt]]


def each_text(texts: Texts, field: str) -> list[str | list[int]]:
    """OpenAI's four forms: a text, token ids, or a list of either."""
    if texts == []:
        raise ApiError(f"{field} is an empty list. Send at least one text.", param=field)
    several: list[Any] = [texts] if isinstance(texts, str) or isinstance(texts[0], int) else list(texts)
    return several


class CompletionRequest(Completing):
    prompt: Texts
    suffix: str = Field("", description="What follows the reply. The model needs fill-in-the-middle tokens.")
    echo: bool = False
    logprobs: int | None = Field(None, ge=0, le=100)
    add_bos_token: bool = True

    @property
    def only_echoes(self) -> bool:
        """As an evaluation does, to have a text scored."""
        return self.echo and self.max_tokens == 0

    def reply_limit(self) -> int | None:
        return None if self.only_echoes else self.max_tokens

    def sampling_changes(self) -> dict[str, Any]:
        return super().sampling_changes() | {"logprobs": self.logprobs}

    def notices(self) -> list[str]:
        ranks = self.others.get("best_of", self.n) not in (1, self.n)
        return super().notices() + (
            ["best_of has no effect in Plimsoll; num_beams does that."] if ranks else []
        )


def whole_completion(run: Run, echoes: Sequence[Echo], with_logprobs: bool) -> Json:
    choices = [
        _choice(
            reply,
            echo.text + reply.text("answer"),
            _whole_table(echo, reply) if with_logprobs else None,
            finish_reason(reply),
        )
        for reply, echo in zip(run.to_its_end().replies, echoes, strict=True)
    ]
    return (
        envelope(run, "text_completion", "cmpl-") | {"choices": choices, "usage": usage(run)} | notices(run)
    )


def completion_frames(run: Run, echoes: Sequence[Echo], with_usage: bool) -> Frames:
    head = envelope(run, "text_completion", "cmpl-")
    tables = [_Logprobs(len(echo.text)) for echo in echoes]
    for reply, echo in zip(run.replies, echoes, strict=True):
        if echo.text:
            yield frame(head | {"choices": [_choice(reply, echo.text, _echo_table(echo))]})
    for event in run:
        reply = event.reply
        if isinstance(event, Added):
            logprobs = tables[reply.index].next(event.logprobs) if event.logprobs else None
            yield frame(head | {"choices": [_choice(reply, event.text, logprobs)]})
        else:
            yield frame(head | {"choices": [_choice(reply, "", None, finish_reason(reply))]} | notices(run))
    if with_usage:
        yield frame(head | {"choices": [], "usage": usage(run)})
    yield LAST_FRAME


def _choice(reply: Reply, text: str, logprobs: Json | None = None, finish: str | None = None) -> Json:
    return {"index": reply.index, "text": text, "logprobs": logprobs, "finish_reason": finish}


class _Logprobs:
    """The older, columnar form. Offsets count the characters of the choice's text."""

    def __init__(self, offset: int) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.offset = offset

    def next(self, logprobs: Sequence[TokenLogprob]) -> Json:
        offsets = []
        for one in logprobs:
            offsets.append(self.offset)
            self.offset += len(self._decoder.decode(one.piece))
        return {
            "tokens": [token_name(one.piece) for one in logprobs],
            "token_logprobs": [finite(one.logprob) for one in logprobs],
            "top_logprobs": [
                {token_name(other.piece): finite(other.logprob) for other in one.alternatives}
                for one in logprobs
            ],
            "text_offset": offsets,
        }


def _echo_table(echo: Echo) -> Json | None:
    if echo.first_piece is None:
        return None
    columns = _Logprobs(0)
    table = columns.next([TokenLogprob(0, echo.first_piece, 0.0), *echo.logprobs])
    table["token_logprobs"][0] = table["top_logprobs"][0] = None
    added = columns.offset - len(echo.text)  # by the tokenizer, at the start: BOS, or a space
    return table | {"text_offset": [max(0, offset - added) for offset in table["text_offset"]]}


def _whole_table(echo: Echo, reply: Reply) -> Json:
    before, table = _echo_table(echo) or {}, _Logprobs(len(echo.text)).next(reply.logprobs)
    return {name: before.get(name, []) + column for name, column in table.items()}


def token_name(piece: bytes) -> str:
    """Parts of characters keep names of their own, as they are keys of a map."""
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in piece)
