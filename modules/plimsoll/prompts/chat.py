"""What goes into a chat template, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plimsoll.core.prompt import Prompt

# As templates know it: a role, and content, tool_calls and so on, all of JSON's types.
# The exception is "pictures", a sequence of Picture. Those whose mark the content lacks come before it.
ChatMessage = Mapping[str, Any]


@dataclass(frozen=True)
class RenderedChat:
    prompt: Prompt
    stop: tuple[str, ...] = ()  # stop strings that the template needs
    notes: tuple[str, ...] = ()  # plain sentences for the user
    failure: str | None = None  # why the template could not be used
