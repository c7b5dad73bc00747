"""Rendering a conversation with its tools, so that each turn's prompt begins like the one before."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from plimsoll.core.prompt import Span, TokenizerInfo
from plimsoll.prompts.calls.call_format import CallFormat
from plimsoll.prompts.calls.described import DESCRIBED, with_described_tools
from plimsoll.prompts.calls.replay import for_format, replayed
from plimsoll.prompts.calls.tools import Tools
from plimsoll.prompts.chat import ChatMessage, RenderedChat
from plimsoll.prompts.pictures import take_pictures, with_pictures
from plimsoll.prompts.renderer import Renderer


def render_conversation(
    renderer: Renderer,
    tokenizer: TokenizerInfo,
    messages: Sequence[ChatMessage],
    tools: Tools,
    variables: Mapping[str, Any],
) -> tuple[RenderedChat, CallFormat]:
    """Also the format in which the prompt asks for calls."""
    marked, pictures = take_pictures(messages)
    chat, call_format = _render(renderer, tokenizer, marked, tools, variables)
    return with_pictures(chat, pictures), call_format


def _render(
    renderer: Renderer,
    tokenizer: TokenizerInfo,
    messages: Sequence[ChatMessage],
    tools: Tools,
    variables: Mapping[str, Any],
) -> tuple[RenderedChat, CallFormat]:
    habits = renderer.habits(tokenizer)
    messages = _with_one_system_prompt(replayed(messages), habits.late_system_stays)
    if not tools and not any("tool_calls" in message for message in messages):
        return renderer.render(tokenizer, messages, variables=variables), DESCRIBED
    if habits.call_format:
        native = for_format(messages, habits.call_format)
        if not habits.system_stays_first:
            native = _system_prompt_in_first_turn(native)
        shown = [tool.for_template for tool in tools.values()] or None
        if shown and not habits.tools_stay_first:
            chat = _render_with_tools_first(renderer, tokenizer, native, shown, variables)
        else:
            chat = renderer.render(tokenizer, native, shown, variables)
        if not chat.notes:  # some templates fail on a schema that they did not expect
            return chat, habits.call_format
    described = with_described_tools(messages, tools)
    if not habits.system_stays_first:
        described = _system_prompt_in_first_turn(described)
    return renderer.render(tokenizer, described, variables=variables), DESCRIBED


def _with_one_system_prompt(messages: Sequence[ChatMessage], late_system_stays: bool) -> list[ChatMessage]:
    leading = list(itertools.takewhile(lambda message: message["role"] == "system", messages))
    rest = [
        {**message, "role": "user"} if message["role"] == "system" and not late_system_stays else message
        for message in messages[len(leading) :]
    ]
    if not leading:
        return rest
    return [{"role": "system", "content": "\n\n".join(filter(None, (m["content"] for m in leading)))}, *rest]


def _system_prompt_in_first_turn(messages: list[ChatMessage]) -> list[ChatMessage]:
    if [message["role"] for message in messages[:2]] != ["system", "user"]:
        return messages
    system, first, *rest = messages
    return [{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest]


def _render_with_tools_first(
    renderer: Renderer,
    tokenizer: TokenizerInfo,
    messages: Sequence[ChatMessage],
    tools: Sequence[Mapping[str, Any]],
    variables: Mapping[str, Any],
) -> RenderedChat:
    """Up to the user's first message as it is rendered with the tools, and the rest as it is without."""
    first = next((place for place, message in enumerate(messages) if message["role"] == "user"), 0)
    with_tools, without = (
        renderer.render(tokenizer, messages[: first + 1], shown, variables, add_generation_prompt=False)
        for shown in (tools, None)
    )
    whole = renderer.render(tokenizer, messages, variables=variables)
    if with_tools.notes or whole.notes or not whole.prompt.text.startswith(without.prompt.text):
        return renderer.render(tokenizer, messages, tools, variables)
    cut = len(without.prompt.text)
    shift = len(with_tools.prompt.text) - cut
    later = tuple(Span(start + shift, end + shift) for start, end in whole.prompt.literal if start >= cut)
    text = with_tools.prompt.text + whole.prompt.text[cut:]
    return replace(whole, prompt=replace(whole.prompt, text=text, literal=with_tools.prompt.literal + later))
