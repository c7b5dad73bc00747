"""Which of a branch's messages hold documents, and how those messages are put to the model."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from plimsoll.chats.attachments.record import reading_of
from plimsoll.chats.attachments.stored import Attachment, ReadFile, attachments_of, unpack
from plimsoll.chats.attachments.wording import instruction_in
from plimsoll.chats.message import Message
from plimsoll.documents.document import Document
from plimsoll.documents.reading import read_pasted
from plimsoll.documents.task import DEFAULT_INSTRUCTION
from plimsoll.documents.wording import fenced

LONG_MESSAGE = "Your message"


@dataclass(frozen=True)
class Holding:
    message: Message
    attachments: tuple[Attachment, ...]
    is_long: bool  # its own text is a document

    @property
    def characters(self) -> int:
        return len(self.message.content) + sum(each.characters for each in self.attachments)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.attachments] + [LONG_MESSAGE] * self.is_long

    def documents(self, read_file: ReadFile) -> list[Document]:
        own = [read_pasted(LONG_MESSAGE, self.message.content)] if self.is_long else []
        return [unpack(each, read_file) for each in self.attachments] + own

    def instruction(self, read_file: ReadFile) -> str:
        if self.is_long:
            return instruction_in(self.message.content)
        pasted = [each for each in self.attachments if each.pasted]
        if self.message.content.strip() or not pasted:
            return self.message.content.strip() or DEFAULT_INSTRUCTION
        return instruction_in(unpack(pasted[0], read_file).text)

    def in_full(self, read_file: ReadFile) -> str:
        """The instruction comes last, where a small model heeds it."""
        texts = [f"{each.name}:\n{fenced(unpack(each, read_file).text.strip())}" for each in self.attachments]
        return "\n\n".join([*texts, self.message.content if self.is_long else self.instruction(read_file)])

    def by_name(self, read_file: ReadFile) -> str:
        return (
            f"(About a text that is too long to show: {', '.join(self.names)})\n{self.instruction(read_file)}"
        )


def find_holdings(branch: Sequence[Message], last_is_long: bool) -> dict[int, Holding]:
    """By message id. An earlier message was too long if its reply says so, which spares counting it again."""
    holdings = {}
    for message, following in zip(branch, [*branch[1:], None], strict=False):
        if message.role == "user":
            is_long = bool(reading_of(following).get("longMessage")) if following else last_is_long
            attachments = attachments_of(message)
            if attachments or (is_long := is_long and bool(message.content.strip())):
                holdings[message.id] = Holding(message, attachments, is_long)
    return holdings


def as_spoken(
    branch: Sequence[Message], holdings: Mapping[int, Holding], in_full: Collection[int], read_file: ReadFile
) -> list[Message]:
    """With the documents of the messages `in_full`, and only the names of the others'."""

    def spoken(message: Message) -> Message:
        if holding := holdings.get(message.id):
            text = holding.in_full(read_file) if message.id in in_full else holding.by_name(read_file)
            return replace(message, content=text)
        return _without_citations(message)

    return list(map(spoken, branch))


def _without_citations(reply: Message) -> Message:
    """A model that saw the marks would make up its own."""
    citations = reading_of(reply).get("citations")
    if not isinstance(citations, list):
        return reply
    marks = {str(each.get("number")) for each in citations if isinstance(each, dict)}
    text = re.sub(r" \[(\d+)\]", lambda mark: "" if mark[1] in marks else mark[0], reply.content)
    return replace(reply, content=text)
