"""One turn with a model: its prompt, the form that its reply must take, and how to read that reply."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.core.reply_form import Grammar, Reasoning, ReplyForm
from plimsoll.prompts.calls import channels
from plimsoll.prompts.calls.enforcing import calls_grammar
from plimsoll.prompts.calls.tools import ToolChoice, make_offer
from plimsoll.prompts.chat import ChatMessage, RenderedChat
from plimsoll.prompts.conversation import render_conversation
from plimsoll.prompts.opening import Opening
from plimsoll.prompts.pieces import ReplyParser
from plimsoll.prompts.reading import Expected, ReplyReader
from plimsoll.prompts.renderer import Renderer
from plimsoll.prompts.thinking import CHANNELS, THINK_TAGS, switch_variables, thinking_style


@dataclass(frozen=True)
class Exchange:
    chat: RenderedChat
    form: ReplyForm
    new_parser: Callable[[], ReplyParser]  # one for each reply


def prepare_exchange(
    renderer: Renderer,
    tokenizer: TokenizerInfo,
    messages: Sequence[ChatMessage],
    *,
    tools: Sequence[Mapping[str, Any]] = (),
    tool_choice: ToolChoice = "auto",
    parallel_calls: bool = True,
    variables: Mapping[str, Any] | None = None,
    thinking: bool | None = None,
    grammar: Grammar | None = None,
    continue_last: bool = False,
) -> Exchange:
    """Messages and tools are in OpenAI's chat form. `grammar` binds only the answer.

    With `continue_last` the reply goes on from the last message, and the parser gives only what is new.
    """
    offer = make_offer(tools, tool_choice, parallel_calls)
    grammar = None if offer.forced else grammar
    begun = _begun_reply(messages, grammar) if continue_last else None
    variables = variables or {}
    if thinking is None and isinstance(variables.get("enable_thinking"), bool):
        thinking = variables["enable_thinking"]
    chat, call_format = render_conversation(
        renderer,
        tokenizer,
        messages[:-1] if begun else messages,
        offer.shown,
        {**switch_variables(tokenizer, thinking), **variables},
    )

    style = None if chat.notes else thinking_style(tokenizer)
    # Fine-tuned models write think tags that their templates know nothing of.
    opening = Opening.of(chat.prompt, style or THINK_TAGS)
    is_constrained = offer.forced or grammar is not None
    # gpt-oss chooses between an answer and a call in the header after its reasoning.
    answer_opens = opening.style.answer_opens
    chooses_header = bool(offer.callable) and isinstance(call_format, channels.ChannelCalls)
    if begun:
        reasoning, answer = begun.get("reasoning_content") or "", begun.get("content") or ""
        gap = renderer.habits(tokenizer).reply_gap
        opening = opening.continuing(reasoning, answer, renderer.control_markers(tokenizer), gap)
    if style and not opening.resumed:
        if thinking is False:
            opening = opening.after_reasoning()
        elif (thinking and opening.stage == "after") or (style == CHANNELS and is_constrained):
            opening = opening.inside_reasoning()
        if opening.stage == "after" and not chooses_header and (is_constrained or style == CHANNELS):
            opening = opening.followed_by(answer_opens)
    elif chooses_header and offer.forced and opening.stage == "after":
        opening = opening.followed_by(CHANNELS.closes)

    may_reason = not is_constrained or (style is not None and opening.stage != "after")
    expected = Expected(opening, offer, call_format, may_reason, grammar is not None)
    if offer.callable and is_constrained:
        grammar = calls_grammar(offer, call_format, grammar, answer_opens if chooses_header else "")
    reasoning_markers = None
    if opening.stage == "inside" or (style and opening.stage == "before"):
        closes = opening.style.closes + ("" if chooses_header else answer_opens)
        reasoning_markers = Reasoning(opening.style.opens, closes, is_open=opening.stage == "inside")
    stop = chat.stop + (call_format.stop if offer.callable else ())
    return Exchange(
        replace(chat, prompt=opening.prompt, stop=stop),
        ReplyForm(grammar, reasoning_markers, _shown_markers(tokenizer, expected)),
        lambda: ReplyReader(expected),
    )


def _begun_reply(messages: Sequence[ChatMessage], grammar: Grammar | None) -> ChatMessage:
    if not messages or messages[-1]["role"] != "assistant" or messages[-1].get("tool_calls"):
        raise PlimsollError("Only an assistant's text can be continued. Put it last, or ask for a new reply.")
    if grammar and messages[-1].get("content"):
        raise PlimsollError(
            "A schema or grammar applies from the start of an answer, so it cannot continue one. "
            "Remove it, or ask for a new reply."
        )
    return messages[-1]


def _shown_markers(tokenizer: TokenizerInfo, expected: Expected) -> frozenset[str]:
    style = expected.opening.style
    read = channels.MARKERS if style == CHANNELS else style.markers
    if expected.offer.callable:
        read += expected.call_format.markers
    texts = "\0".join(read)
    return frozenset(marker for marker in tokenizer.control_markers if marker.strip() and marker in texts)
