"""One turn with a model: its prompt, the form that its reply must take, and how to read that reply."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.core.reply_form import Grammar, Reasoning, ReplyForm
from plimsoll.prompts.calls import channels
from plimsoll.prompts.calls.call_format import CallFormat
from plimsoll.prompts.calls.enforcing import calls_grammar, not_held, unenforced
from plimsoll.prompts.calls.tools import ToolChoice, make_offer
from plimsoll.prompts.chat import ChatMessage, RenderedChat
from plimsoll.prompts.conversation import render_conversation
from plimsoll.prompts.opening import Opening
from plimsoll.prompts.pieces import ReplyParser
from plimsoll.prompts.reading import Expected, ReplyReader
from plimsoll.prompts.renderer import Renderer
from plimsoll.prompts.thinking import CHANNELS, THINK_TAGS, switch_variables, thinking_style

_EFFORT = "reasoning_effort"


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
    if continue_last and not (messages and _is_assistants_text(messages[-1])):
        raise PlimsollError("Only an assistant's text can be continued. Put it last, or ask for a new reply.")
    variables = variables or {}
    if thinking is None and isinstance(variables.get("enable_thinking"), bool):
        thinking = variables["enable_thinking"]

    def render(given: Mapping[str, Any]) -> tuple[RenderedChat, CallFormat]:
        switched = {**given, **switch_variables(tokenizer, thinking, given)}
        said = messages[:-1] if continue_last else messages
        return render_conversation(renderer, tokenizer, said, offer.shown, switched)

    (chat, call_format), passed_over = render(variables), tuple[str, ...]()
    if chat.failure and _EFFORT in variables:  # agents always name one, and templates know only some
        chat, call_format = render({key: value for key, value in variables.items() if key != _EFFORT})
        if not chat.failure:
            passed_over = (
                f"The model knows no reasoning effort {variables[_EFFORT]!r}, so its usual one applies.",
            )
    style = None if chat.notes else thinking_style(tokenizer)
    # Fine-tuned models write think tags that their templates know nothing of.
    opening = Opening.of(chat.prompt, style or THINK_TAGS)
    if continue_last:
        opening = opening.continuing(
            messages[-1].get("reasoning_content") or "",
            messages[-1].get("content") or "",
            renderer.control_markers(tokenizer),
            renderer.habits(tokenizer).reply_gap,
        )
    if grammar and opening.resumes_answer and not offer.forced:
        offer = replace(offer, callable={})  # the model has chosen to answer
    expected = Expected(opening, offer, call_format, style is not None, None if offer.forced else grammar)
    expected = replace(expected, opening=_steered(expected, thinking))
    stop = chat.stop + (call_format.stop if offer.callable else ())
    form = _form(tokenizer, expected)
    notes = chat.notes + passed_over + (unenforced(offer) if form.grammar else not_held(offer))
    return Exchange(RenderedChat(expected.opening.prompt, stop, notes), form, lambda: ReplyReader(expected))


def _is_assistants_text(message: ChatMessage) -> bool:
    return message["role"] == "assistant" and not message.get("tool_calls")


def _steered(expected: Expected, thinking: bool | None) -> Opening:
    """Does in the prompt what the template's switch left undone, and leads up to where a grammar begins."""
    opening = expected.opening
    if opening.resumes_answer and expected.calls_in_header and expected.offer.forced:
        return replace(opening.followed_by(CHANNELS.closes), resumed="")
    if opening.resumed or not expected.knows_reasoning:
        return opening
    if thinking is False:
        opening = opening.after_reasoning()
    elif (thinking and opening.stage == "after") or (opening.style == CHANNELS and expected.is_constrained):
        opening = opening.inside_reasoning()
    needs_header = expected.is_constrained or opening.style == CHANNELS
    if opening.stage == "after" and needs_header and not expected.calls_in_header:
        opening = opening.followed_by(opening.style.answer_opens)
    return opening


def _form(tokenizer: TokenizerInfo, expected: Expected) -> ReplyForm:
    opening, offer, grammar = expected.opening, expected.offer, expected.answer_grammar
    # The answer's header ends the reasoning, unless a call's may stand in its place.
    header = opening.style.answer_opens
    in_reasoning, in_grammar = ("", header) if expected.calls_in_header else (header, "")
    if offer.callable and expected.is_constrained:
        grammar = calls_grammar(offer, expected.call_format, grammar, in_grammar)
    reasoning = None
    if opening.stage == "inside" or (expected.knows_reasoning and opening.stage == "before"):
        closes = opening.style.closes + in_reasoning
        reasoning = Reasoning(opening.style.opens, closes, is_open=opening.stage == "inside")
    written = opening.resumed if opening.resumes_answer and not offer.forced else ""
    return ReplyForm(grammar, reasoning, _shown_markers(tokenizer, expected), written)


def _shown_markers(tokenizer: TokenizerInfo, expected: Expected) -> frozenset[str]:
    style = expected.opening.style
    read = channels.MARKERS if style == CHANNELS else style.markers
    if expected.offer.callable:
        read += expected.call_format.markers
    texts = "\0".join(read)
    return frozenset(marker for marker in tokenizer.control_markers if marker.strip() and marker in texts)
