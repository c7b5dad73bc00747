"""What the desk's buttons do. Each yields its texts so far, with a line for the user."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from plimsoll.extension import Handle, Message, Problem, Stream

from .papers import Papers
from .prompts import SUMMARY_TOKENS, Selection, continuation, summary_requests

MEMORY = "memory"
MOST_TAKES = 4
_DRAW_SECONDS = 0.15


class Desk:
    def __init__(self, app: Handle) -> None:
        self.papers = Papers(app.folder)
        self._app = app
        self._busy = threading.Lock()
        self._stopped = threading.Event()
        self._writing_in: str | None = None
        self._compared: tuple[str, Selection] | None = None

    def stop(self) -> None:
        self._stopped.set()

    def typed(self, name: str, text: str) -> None:
        if name != self._writing_in:  # the page's echo of a stream is older than what is saved
            self.papers.write(name, text)

    def write_on(
        self, pane: str, selection: Selection, memory: str, preset: str, length: int
    ) -> Iterator[tuple[str, str]]:
        with self._working(pane):
            yield selection.text, ""  # locks the pane: what is typed while a model loads would be lost
            prompt, note = continuation(self._app, memory, selection.chosen, length)
            self.papers.mark(pane, selection.text)
            for (stream,) in self._streams(prompt, [{"preset": preset}], length):
                self.papers.write(pane, text := selection.followed_by(stream.text))
                yield text, _line(note, *stream.notes)

    def summarise(self, selection: Selection, memory: str) -> Iterator[tuple[str, str]]:
        with self._working(MEMORY):
            yield memory, ""
            self.papers.mark(MEMORY, memory)
            # With no preset named, the chat's schema and stop strings would apply.
            plainly = {"preset": self._app.presets()[0], "temperature": 0}
            for request in summary_requests(self._app, selection.chosen):
                before = memory.rstrip()
                for (stream,) in self._streams(request, [plainly], SUMMARY_TOKENS):
                    self.papers.write(MEMORY, memory := f"{before}\n{stream.text.strip()}".strip())
                    yield memory, _line(*stream.notes)
                if self._stopped.is_set():
                    return

    def compare(
        self, pane: str, selection: Selection, memory: str, takes: Sequence[dict[str, Any]], length: int
    ) -> Iterator[tuple[list[str], str]]:
        with self._working(None):
            prompt, note = continuation(self._app, memory, selection.chosen, length)
            self._compared = pane, selection
            for streams in self._streams(prompt, takes, length):
                notes = [each for stream in streams for each in stream.notes]
                yield [stream.text for stream in streams], _line(note, *notes)

    def use(self, take: str, texts: dict[str, str]) -> dict[str, str]:
        """It goes where it was written for, or at the end if the text before that place has changed."""
        if not self._compared:
            raise Problem("Plimsoll has restarted since this comparison. Copy the take, or compare again.")
        pane, then = self._compared
        text = texts[pane]
        place = then.end if text.startswith(then.text[: then.end]) else len(text)
        self.papers.mark(pane, text)
        self.papers.write(pane, text := Selection(text, place, place).followed_by(take))
        return texts | {pane: text}

    @contextmanager
    def _working(self, writing_in: str | None) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise Problem("The model is still writing at this desk. Wait for it, or press Stop.")
        try:
            self._stopped.clear()
            self._writing_in = writing_in
            yield
        finally:
            self._writing_in = None
            self._busy.release()

    def _streams(
        self, prompt: str | Sequence[Message], takes: Sequence[dict[str, Any]], length: int
    ) -> Iterator[list[Stream]]:
        streams: list[Stream] = []
        with ThreadPoolExecutor(len(takes)) as readers:
            try:
                streams.extend(self._app.generate(prompt, max_new_tokens=length, **take) for take in takes)
                reading = [readers.submit(_read, stream) for stream in streams]
                while wait(reading, _DRAW_SECONDS).not_done:
                    for stream in streams if self._stopped.is_set() else ():
                        stream.stop()
                    yield streams
                yield streams
                for each in reading:
                    each.result()
            finally:
                for stream in streams:
                    stream.stop()


def takes_for(by_seed: bool, presets: Sequence[str], preset: str, count: int) -> dict[str, dict[str, Any]]:
    """Each take's options, by its title. Presets share a seed, so that only they make the difference."""
    seed = secrets.randbelow(100_000)
    if by_seed:
        return {f"Seed {each}": {"preset": preset, "seed": each} for each in range(seed, seed + count)}
    if not presets:
        raise Problem("Choose the presets to compare, or compare seeds.")
    return {name: {"preset": name, "seed": seed} for name in presets[:MOST_TAKES]}


def _read(stream: Stream) -> None:
    for _ in stream:
        pass


def _line(*notes: str) -> str:
    return " ".join(dict.fromkeys(filter(None, notes)))
