"""The start of a reply that the prompt already holds: a switch of its reasoning, or a part to continue."""

from dataclasses import dataclass, replace
from typing import Literal

from plimsoll.core.prompt import Prompt, Span
from plimsoll.prompts.markers import Markers
from plimsoll.prompts.thinking import ThinkingStyle, ends_with

Stage = Literal["before", "inside", "after"]  # of the reasoning


@dataclass(frozen=True)
class Opening:
    prompt: Prompt
    style: ThinkingStyle
    stage: Stage
    resumed: str = ""  # the part of the reasoning or of the answer with which the prompt ends

    @classmethod
    def of(cls, prompt: Prompt, style: ThinkingStyle) -> "Opening":
        if ends_with(prompt, style.opens):
            # A template that writes no line break after the marker writes none around the other one either.
            is_tight = prompt.text.endswith(style.opens)
            return cls(prompt, replace(style, padding=("", "", "")) if is_tight else style, "inside")
        # Where reasoning is a message of its own, any turn's header looks like the end of it.
        closed = style.opens + style.closes if style.answer_opens else style.closes
        return cls(prompt, style, "after" if ends_with(prompt, closed) else "before")

    @property
    def resumes_answer(self) -> bool:
        return bool(self.resumed) and self.stage == "after"

    def inside_reasoning(self) -> "Opening":
        if self.stage == "inside":
            return self
        text = self.prompt.text
        if self.stage == "after":
            text = text.rstrip().removesuffix(self.style.closes)
            if text.rstrip().endswith(self.style.opens):
                text = text.rstrip().removesuffix(self.style.opens)
        text += self.style.opens + self.style.padding[0]
        return replace(self, prompt=replace(self.prompt, text=text), stage="inside")

    def after_reasoning(self) -> "Opening":
        if self.stage == "after":
            return self
        _, before, after = self.style.padding
        inside = self.inside_reasoning()
        before = "" if self.resumed and inside.prompt.text.endswith(before) else before
        return replace(inside.followed_by(before + self.style.closes + after), stage="after", resumed="")

    def followed_by(self, markup: str) -> "Opening":
        return replace(self, prompt=replace(self.prompt, text=self.prompt.text + markup))

    def resuming(self, text: str, control: Markers) -> "Opening":
        """Control markers in the text stay text."""
        offset = len(self.prompt.text)
        spans = tuple(Span(offset + start, offset + end) for start, end in control.find(text))
        prompt = replace(self.prompt, text=self.prompt.text + text, literal=self.prompt.literal + spans)
        return replace(self, prompt=prompt, resumed=text)

    def continuing(self, reasoning: str, answer: str, control: Markers, gap: str) -> "Opening":
        """`gap` is what the template writes between the turn's header and a reply."""
        opening = self
        if not reasoning and answer.lstrip().startswith(self.style.opens.strip()):
            # Reasoning that was left in the reply's text.
            inline = answer.lstrip().removeprefix(self.style.opens.strip())
            reasoning, _, answer = (part.lstrip() for part in inline.partition(self.style.closes))
            opening = opening.inside_reasoning()
        if reasoning:
            opening = opening.inside_reasoning().resuming(reasoning, control)
        if not answer:
            return opening
        if opening.stage == "inside":
            opening = opening.after_reasoning()
        elif opening.stage == "before" and not answer[0].isspace():
            opening = opening.followed_by(gap)
        return replace(opening.followed_by(self.style.answer_opens).resuming(answer, control), stage="after")
