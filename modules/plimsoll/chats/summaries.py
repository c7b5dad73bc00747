"""Having the model put a stretch of a conversation into a few sentences."""

import re
import threading
from collections.abc import Sequence

from plimsoll.characters.scene import paragraphs
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.events import Done, Failed, Text
from plimsoll.core.prompt import Prompt, Span
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Request
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.exchange import Exchange, prepare_exchange
from plimsoll.prompts.pieces import Piece, join_pieces
from plimsoll.prompts.renderer import Renderer

_SUMMARISE = (
    "Here is part of a conversation.\n\n{text}\n\n"
    "Summarise that part in a few sentences, in the past tense and in its own language. "
    "Keep names, facts, decisions and promises. Write only the summary."
)
_SHORTEN = (
    "Here are notes on a conversation.\n\n{text}\n\n"
    "Rewrite the notes at half their length, in their own language. "
    "Keep names, facts, decisions and promises. Write only the notes."
)
_STORY_SHARE = 5  # a story may take this part of the context
_LONGEST_STORY = 1200
_LONGEST_PART = 6000  # tokens; a model sums up a longer stretch less well


class Summariser:
    def __init__(self, model: LoadedModel, backend: Backend, renderer: Renderer, cancel: threading.Event):
        self._model = model
        self._backend = backend
        self._renderer = renderer
        self._cancel = cancel
        self._story_room = min(model.n_ctx // _STORY_SHARE, _LONGEST_STORY)
        instructions = len(backend.encode(self._exchange(_SUMMARISE, "").chat.prompt))
        self._part_room = min(model.n_ctx - self._story_room - instructions, _LONGEST_PART)
        if self._part_room < 2 * self._story_room:
            raise PlimsollError("The context is too small for folding. Load the model with a larger one.")

    def summarise(self, lines: Sequence[str]) -> tuple[str, int]:
        """Of as many of the first lines as fit, and how many that was: one at least."""
        taken, room = 0, self._part_room
        while taken < len(lines) and (room := room - self._count(lines[taken]) - 1) >= 0:
            taken += 1
        taken = max(taken, 1)
        return self._ask(_SUMMARISE, "\n".join(lines[:taken]), self._story_room // 2), taken

    def shortened(self, story: str) -> str:
        if self._count(story) <= self._story_room:
            return story
        return self._ask(_SHORTEN, story, self._story_room * 3 // 4)

    def _ask(self, instruction: str, text: str, longest: int) -> str:
        """A text that cannot fit is read in halves, never cut."""
        if self._count(text) > self._part_room:
            middle = len(text) // 2
            halves = (self._ask(instruction, half, longest) for half in (text[:middle], text[middle:]))
            return self.shortened(paragraphs(*halves))
        exchange = self._exchange(instruction, text)
        sampling = SamplingOptions(temperature=0, max_new_tokens=longest, stop=exchange.chat.stop)
        job = self._backend.submit(Request(exchange.chat.prompt, sampling, exchange.form))
        parser, cut_short = exchange.new_parser(), False
        pieces: list[Piece] = []
        for event in job:  # leaving it early cancels it
            if self._cancel.is_set():
                raise Cancelled("Stopped.")
            match event:
                case Text(written):
                    pieces += parser.feed(written)
                case Done(reason):
                    cut_short = reason in ("length", "context_full")
                case Failed(message):
                    raise PlimsollError(message)
        if not (answer := join_pieces([*pieces, *parser.finish()]).answer.strip()):
            raise PlimsollError("The model wrote no summary. Try another model, or write the story yourself.")
        whole_sentences = re.match(r".*(?:[.!?](?=\s|$)|[。！？])", answer, re.DOTALL)
        return whole_sentences[0] if cut_short and whole_sentences else answer

    def _exchange(self, instruction: str, text: str) -> Exchange:
        messages = [{"role": "user", "content": instruction.format(text=text)}]
        return prepare_exchange(self._renderer, self._model.tokenizer, messages, thinking=False)

    def _count(self, text: str) -> int:
        return len(self._backend.encode(Prompt(text, (Span(0, len(text)),), add_special_tokens=False)))
