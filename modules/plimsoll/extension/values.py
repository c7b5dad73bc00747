"""What hooks are given, and what they give back."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Message:
    role: str  # "user" or "assistant"; from the API also "system" and "tool"
    text: str
    shown: str | None = None  # where the page shows something else
    id: int | None = None  # keep it (`dataclasses.replace`), and its attachments and calls stay with it


@dataclass(frozen=True)
class Changed:
    """A text that the page shows otherwise than it is stored and given to the model."""

    text: str
    shown: str | None = None
    media: tuple[str, ...] = ()  # `data:` URLs of pictures and sounds, shown under it


@dataclass
class Context:
    """One reply on its way. Each hook gets the same object, with the changes made so far."""

    surface: Literal["chat", "notebook", "api", "batch"]
    is_chat: bool  # messages, as opposed to raw text
    # The sampling options by name, and in a chat `system_prompt`, with the character's description in it.
    options: dict[str, Any]
    # The prompt that Plimsoll would write for a whole conversation under these options.
    render: Callable[[Sequence[Message], Mapping[str, Any]], str]
    history: list[Message] = field(default_factory=list)  # before the input
    input: str = ""  # the newest message if it is the user's, or the raw text
    begun: str = ""  # what the reply already has
    shown: str | None = None  # in `change_input` and `change_output`: what an earlier extension has shown
    kind: Literal["reply", "regenerate", "continue", "impersonate", "greeting"] = "reply"
    chat_id: str | None = None
    mode: str = "instruct"
    character: str | None = None  # its file's stem
    user_name: str = "User"
    character_name: str = "Assistant"
    stop: threading.Event = field(default_factory=threading.Event)  # set when a replaced reply is stopped
    scratch: dict[str, Any] = field(default_factory=dict)  # for passing things from one hook to a later one


@dataclass(frozen=True)
class Setting:
    """It gets a control on the Extensions tab, by the type of its default."""

    name: str
    default: bool | int | float | str
    label: str = ""
    help: str = ""
    choices: tuple[str, ...] = ()
    multiline: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.default, bool | int | float | str):
            raise TypeError(f"The default of the setting {self.name} must be a bool, a number or a string")
        if isinstance(self.default, float) and not math.isfinite(self.default):
            raise ValueError(f"The default of the setting {self.name} must be finite")
        if not all(isinstance(each, str) for each in (self.name, self.label, self.help)):
            raise TypeError(f"The name, label and help of the setting {self.name} must be strings")
        if not isinstance(self.choices, tuple | list) or not all(
            isinstance(each, str) and isinstance(self.default, str) for each in self.choices
        ):
            raise TypeError(
                f"The choices of the setting {self.name} must be a tuple of strings, for a string"
            )


@dataclass(frozen=True)
class View:
    """`build` makes Gradio components, and may run more than once. A panel is on the Extensions tab."""

    title: str
    build: Callable[[], object]
    place: Literal["tab", "panel"] = "tab"


@dataclass(frozen=True)
class LogitsProcessor:
    """It runs in the model's process, so it is named and not passed.

    For each reply, `target(settings, tokenizer)` gives a function `(tokens, logits)` that changes a
    NumPy row in place, or returns another.
    """

    target: str  # "module:name"; the module is in the extension's folder, or installed
    settings: Mapping[str, Any] = field(default_factory=dict)  # of JSON's types


@dataclass(frozen=True)
class Function:
    """Something that the model may call in Chat, once the user has approved."""

    name: str
    description: str
    parameters: Mapping[str, Any]  # a JSON schema
    call: Callable[[dict[str, Any], threading.Event], str]  # gets the arguments, and the flag that Stop sets
