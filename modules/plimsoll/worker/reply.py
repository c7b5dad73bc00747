"""The part of a reply that is settled."""

from plimsoll.core.events import Text, TokenLogprob
from plimsoll.worker.spelling import Spelling
from plimsoll.worker.text_stream import TextStream


class Reply:
    def __init__(self, spell: Spelling, stream: TextStream, stands_alone: bool) -> None:
        """One that `stands_alone` continues no text, so its first word has no space before it."""
        self.tokens: list[int] = []  # without the end token
        self.logprobs: list[TokenLogprob] = []
        self.has_text = False  # other than white space
        self.spell = spell
        self._stream = stream
        self._stands_alone = stands_alone
        self._unsent_text = ""
        self._sent_logprobs = 0

    @property
    def stop_string(self) -> str | None:
        return self._stream.stopped_by

    def add(self, token: int, logprob: TokenLogprob | None) -> None:
        if self.stop_string:
            return
        self.tokens.append(token)
        if logprob:
            self.logprobs.append(logprob)
        piece = self.spell(token)
        if piece and self._stands_alone:
            piece, self._stands_alone = piece.removeprefix(b" "), False
        self._unsent_text += self._stream.push(piece)

    def news(self, last: bool = False) -> Text | None:
        """What has not been sent. Log-probabilities wait for some text to go with, until the `last` time."""
        text, self._unsent_text = self._unsent_text + (self._stream.finish() if last else ""), ""
        if not text and not (last and self._sent_logprobs < len(self.logprobs)):
            return None
        self.has_text = self.has_text or bool(text.strip())
        logprobs, self._sent_logprobs = self.logprobs[self._sent_logprobs :], len(self.logprobs)
        return Text(text, tuple(logprobs))
