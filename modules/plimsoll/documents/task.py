"""What the user wants done with some documents, and how it will be done."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from plimsoll.documents.document import Document
from plimsoll.documents.intent import Intent
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.chat import ChatMessage

DEFAULT_INSTRUCTION = "Summarize the text."

Method = Literal[
    "whole",  # one prompt holds it all
    "parts",  # every part is read, and the notes are merged
    "passages",  # only the passages that best match a question are read
]


@dataclass(frozen=True)
class Task:
    documents: Sequence[Document]
    instruction: str
    sampling: SamplingOptions  # for the answer; notes are always greedy
    read_everything: bool = False  # even for a question
    in_doubt: Intent = "overview"  # what an instruction is taken for if its wording does not tell
    keep: bool = True  # False writes nothing to disk
    fresh_answer: bool = False  # kept notes are used, but not a kept answer
    earlier: Sequence[ChatMessage] = ()  # the chat so far, which a follow-up question may lean on
    asked_before: str = ""  # the user's own last words in it, which the search leans on
    thinking: bool | None = None  # for the answer of a reasoning model; None leaves it to the template

    @property
    def request(self) -> str:
        return self.instruction.strip() or DEFAULT_INSTRUCTION

    @property
    def has_fixed_form(self) -> bool:
        return self.sampling.structure is not None

    def source(self, passage: "Passage") -> str:
        return self.documents[passage.document].text[passage.start : passage.end]


@dataclass(frozen=True)
class Passage:
    """A range of characters in one of a task's documents."""

    document: int
    start: int
    end: int
    pages: tuple[int, int] | None  # the first and the last, from 1
    label: str  # such as "alice.pdf, pp. 3–4" or "alice.txt, part 2"


@dataclass(frozen=True)
class Plan:
    task: Task
    method: Method
    passages: tuple[Passage, ...]  # all that the model will read, in order
    tokens: int  # of the documents; an estimate where only some passages are read
    n_ctx: int
    description: str  # for the user: how it will be read, and how long that will take
    seconds: float | None = None
    one_pass_context: int | None = None  # the context that would hold it all, if this one does not
    longer_context: int | None = None  # the same, if the model and the memory allow a reload with it
    notices: tuple[str, ...] = ()
