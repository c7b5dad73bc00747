"""A text that knows which of its parts the model wrote."""

from collections.abc import Iterable
from dataclasses import dataclass

from plimsoll.core.prompt import Span


@dataclass(frozen=True)
class Writing:
    text: str = ""
    generated: tuple[Span, ...] = ()  # in order, and apart from each other

    @classmethod
    def of(cls, text: str, generated: Iterable[tuple[int, int]]) -> "Writing":
        """The spans may overlap, or reach beyond the text."""
        spans: list[Span] = []
        for start, end in sorted((max(0, start), min(len(text), end)) for start, end in generated):
            if spans and start <= spans[-1].end:
                spans[-1] = Span(spans[-1].start, max(end, spans[-1].end))
            elif start < end:
                spans.append(Span(start, end))
        return cls(text, tuple(spans))

    def with_generated(self, at: int, new: str) -> "Writing":
        shift = len(new)
        before = [(start, min(end, at)) for start, end in self.generated]
        after = [(max(start, at) + shift, end + shift) for start, end in self.generated]
        return Writing.of(self.text[:at] + new + self.text[at:], [*before, (at, at + shift), *after])


def as_in_a_text_box(text: str) -> str:
    """A browser's box has one kind of line end, and every position would be out if ours differed."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
