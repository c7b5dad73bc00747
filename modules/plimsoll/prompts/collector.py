"""Where readers put what they find. It numbers the calls, and drops the white space around markers."""

from plimsoll.prompts.pieces import Answer, CallArguments, CallStart, Piece, Thought


class Collector:
    def __init__(self, *, streams_calls: bool = False, one_call: bool = False) -> None:
        """A call is held until it is whole, unless `streams_calls` says that a grammar makes sure of it."""
        self.streams_calls = streams_calls
        self._one_call = one_call
        self._ready: list[Piece] = []
        self._held: list[tuple[str, list[str]]] = []
        self._calls = 0
        self._has_answered = False
        self._thought_space = ""
        self._answer_space = ""

    def think(self, text: str) -> None:
        if words := text.rstrip():
            self._add(Thought(self._thought_space + words))
            self._thought_space = ""
        self._thought_space += text[len(words) :]

    def end_thought(self) -> None:
        self._thought_space = ""

    def say(self, text: str) -> None:
        if self._calls and self.streams_calls:
            return  # the grammar allows no words here, so this is a marker that was cut off
        if self._calls and not self._has_answered:
            text = text.lstrip()
        if words := text.rstrip():
            self._add(Answer(self._answer_space + words))
            self._answer_space, self._has_answered = "", True
        self._answer_space += text[len(words) :]

    def start_call(self, name: str) -> None:
        if self.streams_calls:
            self._start(name)
        else:
            self._held.append((name, []))

    def add_arguments(self, text: str) -> None:
        if self.streams_calls:
            self._add_arguments(text)
        else:
            self._held[-1][1].append(text)

    def keep_calls(self) -> None:
        for name, arguments in self._held:
            self._start(name)
            self._add_arguments("".join(arguments))
        self._held.clear()

    def discard_calls(self) -> None:
        self._held.clear()

    def finish(self) -> None:
        """White space at the very end is kept, since Continue goes on from it."""
        if self._thought_space:
            self._add(Thought(self._thought_space))
        if self._answer_space and not self._calls:
            self._add(Answer(self._answer_space))
        self._thought_space = self._answer_space = ""

    @property
    def calls(self) -> int:
        return self._calls

    def take(self) -> list[Piece]:
        ready, self._ready = self._ready, []
        return ready

    def _start(self, name: str) -> None:
        self._calls += 1
        self._answer_space = ""
        if self._calls == 1 or not self._one_call:
            self._add(CallStart(self._calls - 1, name))

    def _add_arguments(self, text: str) -> None:
        if text and (self._calls == 1 or not self._one_call):
            self._add(CallArguments(self._calls - 1, text))

    def _add(self, piece: Piece) -> None:
        last = self._ready[-1] if self._ready else None
        if isinstance(last, Thought) and isinstance(piece, Thought):
            self._ready[-1] = Thought(last.text + piece.text)
        elif isinstance(last, Answer) and isinstance(piece, Answer):
            self._ready[-1] = Answer(last.text + piece.text)
        elif isinstance(last, CallArguments) and isinstance(piece, CallArguments):
            self._ready[-1] = CallArguments(last.index, last.text + piece.text)
        else:
            self._ready.append(piece)
