"""What a template does with a conversation, found by letting it render a few small ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from plimsoll.prompts.calls.call_format import CallFormat
from plimsoll.prompts.calls.families import format_in
from plimsoll.prompts.calls.tools import Tool
from plimsoll.prompts.chat import ChatMessage

# From messages and tools to the prompt's text, which is empty if the template fails.
Render = Callable[[Sequence[ChatMessage], Sequence[Mapping[str, Any]] | None], str]

_SYSTEM, _LATE = ({"role": "system", "content": text} for text in ("probe-system", "probe-late"))
_FIRST, _NEXT = ({"role": "user", "content": text} for text in ("probe-first", "probe-next"))
_REPLY = {"role": "assistant", "content": "probe-reply"}
_CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "probe", "arguments": {"key": "value"}}}
_CALLING = {"role": "assistant", "content": "", "tool_calls": [_CALL]}
_RESULT = {"role": "tool", "content": "probe-result", "tool_call_id": "abcdefghi", "name": "probe"}
_KEY = {"key": {"type": "string", "description": "A key"}}
_TOOL = Tool("probe", "probe-tool", {"type": "object", "properties": _KEY, "required": ["key"]})


@dataclass(frozen=True)
class Habits:
    late_system_stays: bool = True  # neither dropped nor moved to the start
    reply_gap: str = " "  # between the header of the assistant's turn and its text
    call_format: CallFormat | None = None  # None unless it shows tools, calls and results in a known way
    # With tools, Mistral Nemo puts these two before the newest message, where no cache can keep them.
    system_stays_first: bool = True
    tools_stay_first: bool = True


def probe_habits(render: Render) -> Habits | None:
    """None if the template does not work."""
    asking = render([_FIRST], None)
    if not asking:
        return None
    late = render([_SYSTEM, _FIRST, _REPLY, _LATE, _NEXT], None)
    calling = render([_SYSTEM, _FIRST, _CALLING, _RESULT, _REPLY, _NEXT], [_TOOL.for_template])
    knows_tools = _TOOL.description in calling and "probe-result" in calling
    return Habits(
        late_system_stays=_comes_before("probe-reply", "probe-late", late),
        reply_gap=" " if " probe-reply" in late and not asking[-1].isspace() else "",
        call_format=format_in(calling) if knows_tools else None,
        system_stays_first=_comes_before("probe-system", "probe-result", calling),
        tools_stay_first=_comes_before(_TOOL.description, "probe-result", calling),
    )


def _comes_before(first: str, second: str, text: str) -> bool:
    return 0 <= text.find(first) < text.find(second)
