"""A conversation as every protocol's request is turned into it: OpenAI's chat form, pictures as marks."""

import contextlib
import itertools
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Body
from plimsoll.api.wire import Json
from plimsoll.core.errors import BadInput
from plimsoll.core.picture import Picture
from plimsoll.core.picture_files import read_data_url
from plimsoll.core.reply_form import Grammar

# It changes with every request, so it would leave nothing of the prompt to reuse.
_BILLING_LINE = re.compile(r"\A\s*x-anthropic-billing-header:[^\n]*\n*", re.IGNORECASE)
_TEXT_PARTS = ("text", "input_text", "output_text", "reasoning_text", "summary_text", "refusal")
_PICTURE_PARTS = ("image_url", "input_image", "image")
MOST_PICTURES = 100
_STAND_IN = re.compile(r"\[unread:[0-9a-f]{32}\]")


class ImageAddress(Body):
    url: str = ""


class ImageSource(Body):
    type: str = "base64"
    data: str = ""
    url: str = ""


class Part(Body):
    type: str = "text"
    text: str = ""
    refusal: str = ""
    image_url: ImageAddress | str = Field(default="", description="A data: URL. No address is fetched.")
    source: ImageSource | str = Field(default="", description="Anthropic's form of a picture.")

    @property
    def picture_url(self) -> str:
        if isinstance(self.source, ImageSource):
            return f"data:;base64,{self.source.data}" if self.source.type == "base64" else self.source.url
        return self.image_url if isinstance(self.image_url, str) else self.image_url.url


Content = str | list[Part]


@dataclass(frozen=True)
class _Unread:
    part: Part
    name: str
    in_a_result: bool

    def read(self) -> Picture:
        try:
            return read_data_url(self.part.picture_url, self.name)
        except BadInput as error:
            raise ApiError(str(error), code="invalid_image") from None


@dataclass
class Conversation:
    messages: list[Json]
    tools: list[Json] = field(default_factory=list)
    tool_choice: str | dict[str, str] = "auto"
    parallel_calls: bool = True
    grammar: Grammar | None = None
    thinking: bool | None = None
    effort: str | None = None
    continue_last: bool = False
    notices: list[str] = field(default_factory=list)
    unread: dict[str, _Unread] = field(default_factory=dict)  # pictures, by what stands in their place

    def add_message(self, role: str, content: str | Sequence[Part], **others: Any) -> None:
        said = content if isinstance(content, str) or role != "user" else self._with_stand_ins(content)
        self.messages.append(message(role, said) | others)

    def read_pictures(self, blindness: str | None) -> list[Picture]:
        """Puts their marks into the messages. Reading takes time, so only those that will be seen are read.

        Those in functions' results are left out if they cannot be read or seen, and the oldest if there
        are too many.
        """
        pictures = {key: each.read() for key, each in self._of_the_user(blindness).items()}
        in_results = [key for key in self.unread if key not in pictures]
        room = 0 if blindness else MOST_PICTURES - len(pictures)
        surplus = in_results[: max(len(in_results) - room, 0)]
        for key in in_results[len(surplus) :]:
            with contextlib.suppress(ApiError):
                pictures[key] = self.unread[key].read()
        texts = {key: picture.mark for key, picture in pictures.items()}
        if surplus and not blindness:
            texts |= dict.fromkeys(surplus, "[An earlier picture was left out.]")
            self.notices.append(
                f"A request may have {MOST_PICTURES} pictures. The functions' oldest were left out."
            )
        texts |= {key: self._left_out("image") for key in in_results if key not in texts}
        for each in self.messages if texts else ():
            each["content"] = _STAND_IN.sub(lambda found: texts.get(found[0], found[0]), each["content"])
        return [pictures[key] for key in self.unread if key in pictures]

    def add_assistant_part(self, *, text: str = "", thought: str = "", call: Json | None = None) -> None:
        """Parts in a row make one turn, as the model wrote them."""
        if not self.messages or self.messages[-1]["role"] != "assistant":
            self.messages.append({"role": "assistant", "content": ""})
        turn = self.messages[-1]
        turn["content"] += text
        if thought:
            turn["reasoning_content"] = turn.get("reasoning_content", "") + thought
        if call:
            turn.setdefault("tool_calls", []).append(call)

    def add_result(
        self, call_id: str, content: str | Sequence[Part], is_error: bool = False, name: str = ""
    ) -> None:
        """An agent cannot take a screenshot back out of its history, so refusing one would end its work."""
        parts = [Part(text=content)] if isinstance(content, str) else list(content)
        for place, part in enumerate(parts):
            if part.type in _PICTURE_PARTS:
                parts[place] = Part(text=self._stand_in(part, in_a_result=True))
            elif part.type not in _TEXT_PARTS:
                parts[place] = Part(text=self._left_out(part.type))
        text = ("Error: " if is_error else "") + text_of(parts)
        self.messages.append({"role": "tool", "content": text, "tool_call_id": call_id, "name": name})

    def leave_out_tool(self, kind: str) -> None:
        self.notices.append(
            f"The tool of type {kind} was left out. Plimsoll offers the model functions only."
        )

    def _left_out(self, kind: str) -> str:
        self.notices.append(f"Content of type {kind} in a function's result was left out.")
        return f"[Content of type {kind} was left out. You can read only text.]"

    def _with_stand_ins(self, parts: Sequence[Part]) -> str:
        return "".join(
            "".join(map(self._stand_in, run)) if are_pictures else text_of(list(run))
            for are_pictures, run in itertools.groupby(parts, lambda part: part.type in _PICTURE_PARTS)
        )

    def _stand_in(self, part: Part, in_a_result: bool = False) -> str:
        key = f"[unread:{secrets.token_hex(16)}]"
        self.unread[key] = _Unread(part, f"Picture {len(self.unread) + 1} ({part.type})", in_a_result)
        return key

    def _of_the_user(self, blindness: str | None) -> dict[str, _Unread]:
        sent = {key: each for key, each in self.unread.items() if not each.in_a_result}
        if len(sent) > MOST_PICTURES:
            raise ApiError(f"A request may have {MOST_PICTURES} pictures. Leave out the oldest.")
        if sent and blindness:
            next(iter(sent.values())).read()  # a mistake in it is worth knowing before a change of model
            raise ApiError(blindness, code="unsupported_content")
        return sent


def text_of(content: str | Sequence[Part], role: str = "") -> str:
    texts = [content] if isinstance(content, str) else [_part_text(part) for part in content]
    if role in ("system", "developer"):
        texts = [_BILLING_LINE.sub("", text) for text in texts]
    return "\n".join(text for text in texts if text)


def message(role: str, content: str | Sequence[Part]) -> Json:
    return {"role": "system" if role == "developer" else role, "content": text_of(content, role)}


def function(name: str, description: str, parameters: Json | None, strict: bool) -> Json:
    described = {"name": name, "description": description, "strict": strict}
    return {
        "type": "function",
        "function": described | {"parameters": parameters or {"type": "object", "properties": {}}},
    }


def function_call(call_id: str, name: str, arguments: Any) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _part_text(part: Part) -> str:
    if part.type in _TEXT_PARTS:
        return part.text or part.refusal
    raise ApiError(
        f"Content of type {part.type} cannot be read here. Plimsoll takes text, and from the user pictures.",
        code="unsupported_content",
    )
