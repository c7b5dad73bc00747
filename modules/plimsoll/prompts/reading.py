"""Splitting a reply into reasoning, answer and function calls while it is written."""

from collections.abc import Callable
from dataclasses import dataclass

from plimsoll.core.reply_form import Grammar
from plimsoll.prompts.calls import channels
from plimsoll.prompts.calls.call_format import CallFormat
from plimsoll.prompts.calls.json_formats import read_bare_calls
from plimsoll.prompts.calls.tools import Offer, Tools
from plimsoll.prompts.collector import Collector
from plimsoll.prompts.opening import Opening
from plimsoll.prompts.pieces import Piece
from plimsoll.prompts.scanner import Reading, Scanner
from plimsoll.prompts.thinking import CHANNELS


@dataclass(frozen=True)
class Expected:
    opening: Opening
    offer: Offer
    call_format: CallFormat
    knows_reasoning: bool  # the template does
    answer_grammar: Grammar | None  # under one, even what looks like a marker is the answer's own

    @property
    def is_constrained(self) -> bool:
        return self.offer.forced or self.answer_grammar is not None

    @property
    def may_reason(self) -> bool:
        return not self.is_constrained or (self.knows_reasoning and self.opening.stage != "after")

    @property
    def calls_in_header(self) -> bool:
        return bool(self.offer.callable) and isinstance(self.call_format, channels.ChannelCalls)


class ReplyReader:
    def __init__(self, expected: Expected) -> None:
        self._expected = expected
        self._style = expected.opening.style
        self._scanner = Scanner()
        self._found = Collector(streams_calls=expected.offer.forced, one_call=expected.offer.one_call)
        self._reading = self._read_channels() if self._style == CHANNELS else self._read()

    def feed(self, text: str) -> list[Piece]:
        self._scanner.text += text
        next(self._reading, None)
        return self._found.take()

    def finish(self) -> list[Piece]:
        self._scanner.ended = True
        next(self._reading, None)
        self._found.finish()
        return self._found.take()

    def _read(self) -> Reading[None]:
        scanner, style, opening = self._scanner, self._style, self._expected.opening
        if opening.resumes_answer:
            yield from self._read_answer(is_resumed=True)
            return
        marker = style.opens.strip() if opening.stage == "inside" else None
        if not marker and self._expected.may_reason:
            # A model whose reasoning was closed for it sometimes closes it again.
            marker = yield from scanner.take_after_space(style.opens, style.closes)
        elif not opening.resumed:
            yield from scanner.take_after_space(marker or "")  # or opens it again
        if marker == style.opens.strip():
            if not opening.resumed:
                yield from scanner.take_space()
            if not (yield from scanner.pass_until((style.closes,), self._found.think)):
                return
            self._found.end_thought()
        if (yield from scanner.take_after_space(style.answer_opens)) or marker:
            yield from scanner.take_space()
        elif not self._expected.answer_grammar:
            yield from scanner.take(" ")  # SentencePiece's, before the first word
        yield from self._read_answer(is_resumed=False)

    def _read_answer(self, is_resumed: bool, endings: tuple[str, ...] = ()) -> Reading[None]:
        """Up to the end of the reply, or to one of the endings."""
        scanner, call_format = self._scanner, self._expected.call_format
        has_calls = bool(self._expected.offer.callable) and not self._expected.calls_in_header
        triggers = call_format.triggers if has_calls else ()
        if has_calls and (not is_resumed or self._expected.offer.forced):
            start = scanner.position
            is_marked = yield from scanner.take_after_space(*triggers)
            scanner.position = start
            if not is_marked and self._expected.answer_grammar:
                triggers = ()
            if not is_marked and (not call_format.opens or not self._expected.answer_grammar):
                yield from self._try_calls(read_bare_calls)
        markers = (*triggers, *endings, self._style.answer_closes)
        while marker := (yield from scanner.pass_until(markers, self._found.say)):
            if marker in endings:
                scanner.position -= len(marker)
                return
            if marker in triggers:
                scanner.position -= len(marker)
                if not (yield from self._try_calls(call_format.read)):
                    scanner.position += len(marker)
                    self._found.say(marker)

    def _try_calls(self, read: Callable[[Scanner, Collector, Tools], Reading[bool]]) -> Reading[bool]:
        """Goes back to where it began if there is no call."""
        start, calls_before = self._scanner.position, self._found.calls
        if (yield from read(self._scanner, self._found, self._expected.offer.callable)):
            self._found.keep_calls()
            return True
        if self._found.calls > calls_before:  # a forced call, which fails only by being cut off
            return True
        self._found.discard_calls()
        self._scanner.position = start
        return False

    def _read_channels(self) -> Reading[None]:
        scanner, opening = self._scanner, self._expected.opening
        if opening.resumed or opening.stage == "inside":
            yield from self._read_body(opening.stage == "inside", bool(opening.resumed))
        while True:
            while (yield from scanner.take(*channels.ENDINGS)):
                pass
            if not (yield from scanner.peek()):
                return
            start = scanner.position
            has_header = yield from scanner.take_after_space(*channels.HEADER_STARTS)
            scanner.position = start
            if has_header:
                yield from self._read_message()
            else:
                yield from self._read_body(is_reasoning=False)

    def _read_message(self) -> Reading[None]:
        if self._expected.calls_in_header and (yield from self._try_calls(self._expected.call_format.read)):
            return
        parts: list[str] = []
        ending = yield from self._scanner.pass_until((channels.MESSAGE, *channels.ENDINGS), parts.append)
        header = "".join(parts)
        if ending != channels.MESSAGE:
            self._found.say(channels.words_in(header))
            return
        recipient = channels.recipient(header)
        if recipient:
            self._found.say(f"to={recipient} ")
        yield from self._read_body(channels.is_reasoning(header) and not recipient)

    def _read_body(self, is_reasoning: bool, is_resumed: bool = False) -> Reading[None]:
        endings = (*channels.ENDINGS, channels.START, channels.CHANNEL)
        if not is_reasoning:
            yield from self._read_answer(is_resumed, () if self._expected.answer_grammar else endings)
        elif ending := (yield from self._scanner.pass_until(endings, self._found.think)):
            self._scanner.position -= len(ending)
            self._found.end_thought()
