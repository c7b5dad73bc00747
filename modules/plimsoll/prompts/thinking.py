"""How each family marks its reasoning, and how a prompt switches it on or off."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from plimsoll.core.prompt import Prompt, TokenizerInfo


@dataclass(frozen=True)
class ThinkingStyle:
    opens: str
    closes: str
    # The white space that the family writes after `opens`, before `closes` and after it.
    padding: tuple[str, str, str] = ("", "", "")
    answer_opens: str = ""
    answer_closes: str = ""

    @property
    def markers(self) -> tuple[str, ...]:
        return (self.opens, self.closes, self.answer_opens, self.answer_closes)


THINK_TAGS = ThinkingStyle("<think>", "</think>", ("\n", "\n", "\n\n"))
CHANNELS = ThinkingStyle(
    "<|channel|>analysis<|message|>", "<|end|><|start|>assistant", answer_opens="<|channel|>final<|message|>"
)
_COHERE = ThinkingStyle("<|START_THINKING|>", "<|END_THINKING|>")

# Each with the texts by which its templates are known. The first that fits counts.
_STYLES = (
    (("<|channel|>", "analysis"), CHANNELS),
    (("<|channel>thought",), ThinkingStyle("<|channel>thought", "<channel|>", ("\n", "", ""))),
    (("[THINK]",), ThinkingStyle("[THINK]", "[/THINK]")),
    (("<mm:think>",), ThinkingStyle("<mm:think>", "</mm:think>")),
    (("<seed:think>",), ThinkingStyle("<seed:think>", "</seed:think>")),
    (("<ifm|think>",), ThinkingStyle("<ifm|think>", "</ifm|think>", ("\n", "", ""))),
    (("<think{}>", ":opensource"), ThinkingStyle("<think:opensource>", "</think:opensource>")),
    (("<|inner_prefix|>",), ThinkingStyle("<|inner_prefix|>", "<|inner_suffix|>")),
    (
        ("<|START_THINKING|>", "<|START_TEXT|>"),
        replace(_COHERE, answer_opens="<|START_TEXT|>", answer_closes="<|END_TEXT|>"),
    ),
    (
        ("<|START_THINKING|>",),
        replace(_COHERE, answer_opens="<|START_RESPONSE|>", answer_closes="<|END_RESPONSE|>"),
    ),
    (
        ("[BEGIN FINAL RESPONSE]",),
        ThinkingStyle(
            "Here are my reasoning steps:",
            "[BEGIN FINAL RESPONSE]",
            ("\n", "\n", "\n"),
            answer_closes="[END FINAL RESPONSE]",
        ),
    ),
    (
        ("<|content_thinking|>",),
        ThinkingStyle(
            "<|content_thinking|>",
            "<|end_message|><|message_model|>",
            answer_opens="<|content_text|>",
            answer_closes="<|end_message|>",
        ),
    ),
    (
        (" to=self<|message|>",),
        ThinkingStyle(" to=self<|message|>", "<|eom|><|start|>assistant", answer_opens=" to=user<|message|>"),
    ),
    (("</think>",), THINK_TAGS),
    (("<think>",), THINK_TAGS),
)


def thinking_style(tokenizer: TokenizerInfo) -> ThinkingStyle | None:
    template = tokenizer.chat_template or ""
    return next((style for signs, style in _STYLES if all(sign in template for sign in signs)), None)


def can_switch_thinking(tokenizer: TokenizerInfo) -> bool:
    """True for any template that knows reasoning: where it has no switch, the prompt closes the reasoning."""
    return thinking_style(tokenizer) is not None or "enable_thinking" in (tokenizer.chat_template or "")


def switch_variables(
    tokenizer: TokenizerInfo, thinking: bool | None, given: Mapping[str, Any]
) -> dict[str, Any]:
    """The switch, under each name that templates have for it."""
    if thinking is None:
        return {}
    template = tokenizer.chat_template or ""
    variables: dict[str, Any] = {"enable_thinking": thinking, "thinking": thinking}
    if 'thinking_mode == "disabled"' in template:
        variables["thinking_mode"] = "enabled" if thinking else "disabled"
    if "reasoning_effort == 'no_think'" in template:
        effort = "low" if given.get("reasoning_effort") == "low" else "high"
        variables["reasoning_effort"] = effort if thinking else "no_think"
    return variables


def ends_with(prompt: Prompt, marker: str) -> bool:
    """Whether the template, and not a message, wrote this marker last."""
    text, marker = prompt.text.rstrip(), marker.strip()
    return text.endswith(marker) and all(span.end <= len(text) - len(marker) for span in prompt.literal)
