"""What a planner is given when the model is to write in a chat."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from plimsoll.chats.functions.record import Round
from plimsoll.chats.generation import Plan
from plimsoll.chats.message import Message
from plimsoll.chats.setup import ChatSetup
from plimsoll.core.picture import Picture
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Job, Request
from plimsoll.options.sampling import SamplingOptions

Kind = Literal["reply", "continue", "impersonate"]


@dataclass(frozen=True)
class Turn:
    chat_id: str
    kind: Kind
    branch: Sequence[Message]  # what comes before the message that is to be written
    setup: ChatSetup
    sampling: SamplingOptions
    model: LoadedModel
    backend: Backend
    begun: str = ""  # the message starts with this, and the model writes what follows
    begun_reasoning: str = ""
    # The chat's files by key: texts too large for a message's extras.
    read_file: Callable[[str], str | None] = lambda key: None
    keep_file: Callable[[str, str], None] = lambda key, text: None
    read_picture: Callable[[str], Picture | None] = lambda key: None
    is_preview: bool = False  # the plan is only looked at, so making it must change nothing
    is_new_input: bool = False  # the branch's last message has just been sent
    revise: Callable[[Message], None] = lambda message: None  # stores a change to that message
    system_prompt: str | None = None  # in place of the one that the set-up makes
    submit: Callable[[Request], Job] | None = None  # for a Writer: its requests then pass the extensions
    owner: str | None = None  # for a Writer's requests
    tools: Sequence[Mapping[str, Any]] = ()  # the functions on offer, in OpenAI's form
    rounds: Sequence[Round] = ()  # the calls that are part of what has been begun


Planner = Callable[[Turn], Plan]
