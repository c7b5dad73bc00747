"""From a recording to its text. Whisper hears half a minute at a time, so others get a turn in between."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from plimsoll.extension import Handle, Worker

from .downloads import Check, Downloads, Files
from .limits import idle_minutes

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_WHISPER = "whisper-base"
# Each one's peak of memory.
WHISPERS = {"whisper-tiny": 850_000_000, "whisper-base": 1_100_000_000, "whisper-small": 2_000_000_000}
RATE = 16_000
_FILES = (
    "config.json",
    "generation_config.json",
    "preprocessor_config.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "model.safetensors",
)
_WINDOW = 30 * RATE
_CUT_WITHIN = 8 * RATE  # of a window's end
_PAUSE = RATE // 5


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    text: str  # with the space before it, in a language that has spaces


@dataclass(frozen=True)
class Transcript:
    segments: list[Segment]
    language: str
    seconds: float

    @property
    def text(self) -> str:
        return "".join(segment.text for segment in self.segments).strip()


@dataclass(frozen=True)
class Wishes:
    model: str = ""  # an unknown one means the default
    language: str = ""
    prompt: str = ""
    temperature: float = 0
    timed: bool = False  # a segment for each phrase, which is slower than one for each window


class Listener:
    def __init__(self, app: Handle, downloads: Downloads) -> None:
        self._app = app
        self._downloads = downloads

    def fetch_default(self) -> None:
        self._downloads.start(_files(self._known("")))

    def warm_up(self, check: Check) -> None:
        self._app.call(self._worker("", check), "language_named", self.usual_language)

    @property
    def usual_language(self) -> str:
        return str(self._app.settings["language"])

    def transcribe(self, recording: bytes, wishes: Wishes, check: Check) -> Transcript:
        worker, call = self._worker(wishes.model, check), self._app.call
        language = call(worker, "language_named", wishes.language)
        samples = call(worker, "decode", recording)
        segments = []
        for start, end in windows(samples):
            check()
            options = (language, wishes.prompt, wishes.temperature, wishes.timed)
            language, heard = call(worker, "transcribe", samples[start:end], *options)
            segments += [
                Segment(start / RATE + begin, start / RATE + stop, text) for begin, stop, text in heard
            ]
        return Transcript(segments, language, len(samples) / RATE)

    def _known(self, name: str) -> str:
        names = (name.removeprefix("openai/"), self._app.settings["whisper"])
        return next((each for each in names if each in WHISPERS), DEFAULT_WHISPER)

    def _worker(self, name: str, check: Check) -> Worker:
        name = self._known(name)
        settings = {"folder": str(self._downloads.folder(_files(name), check))}
        return Worker("Whisper", "whisper_worker:Whisper", WHISPERS[name], settings, idle_minutes(self._app))


def windows(samples: "NDArray[np.int16]") -> Iterator[tuple[int, int]]:
    """Each ends at the quietest moment near its limit, so as not to cut a word."""
    start = 0
    while len(samples) - start > _WINDOW:
        earliest = start + _WINDOW - _CUT_WITHIN
        loudness = samples[earliest : start + _WINDOW].reshape(-1, _PAUSE).std(axis=1)
        end = earliest + int(loudness.argmin()) * _PAUSE + _PAUSE // 2
        yield start, end
        start = end
    yield start, len(samples)


def _files(name: str) -> Files:
    return Files(name, f"openai/{name}", _FILES)
