"""From a text to its sound. Piper says a few sentences at a time, so others get a turn in between."""

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from plimsoll.extension import Handle, Problem, Worker

from .downloads import Check, Downloads, Files
from .limits import idle_minutes, speed

DEFAULT_VOICE = "en_US-ljspeech-medium"  # trained on recordings in the public domain
LONGEST_TEXT = 4096  # as at OpenAI
_REPOSITORY = "rhasspy/piper-voices"
_INDEX = Files("the list of voices", _REPOSITORY, ("voices.json",))
_VOICE_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_LONGEST_PIECE = 500
_MEMORY = 650_000_000


class Speaker:
    def __init__(self, app: Handle, downloads: Downloads) -> None:
        self._app = app
        self._downloads = downloads

    def fetch_default(self) -> None:
        if not self._usual_voice.endswith(".onnx"):
            self._downloads.start(_files(self._usual_voice))

    def speak(self, text: str, form: str, check: Check, voice: str = "", pace: float | None = None) -> bytes:
        """`form` is a key of `sound.FORMATS`. An unknown voice means the default."""
        pace = pace or speed(self._app)
        settings = {"path": str(self._voice_file(voice, check))}
        worker = Worker("Piper", "piper_worker:Piper", _MEMORY, settings, idle_minutes(self._app))
        sound = bytearray()
        for piece in pieces(text, int(_LONGEST_PIECE * min(pace, 1))):
            check()
            sound += self._app.call(worker, "say", piece, pace)
        file: bytes = self._app.call(worker, "encode", sound, form)
        return file

    @property
    def _usual_voice(self) -> str:
        return str(self._app.settings["voice"]).strip() or DEFAULT_VOICE

    def _voice_file(self, asked: str, check: Check) -> Path:
        """Only the setting may name a file, never a request."""
        name = asked if asked != self._usual_voice and self._is_known(asked, check) else self._usual_voice
        if name.endswith(".onnx"):
            return Path(name)
        return self._downloads.folder(_files(name), check) / f"{name}.onnx"

    def _is_known(self, name: str, check: Check) -> bool:
        if not _VOICE_NAME.fullmatch(name):
            return False
        index = self._downloads.folder(_INDEX, check) / _INDEX.names[0]
        return name in json.loads(index.read_bytes())


def pieces(text: str, longest: int) -> Iterator[str]:
    """Whole sentences where they fit. Short ones stay together, so that Piper tells "Dr." from an end."""
    piece = ""
    for sentence in _SENTENCE_END.split(text):
        for part in textwrap.wrap(sentence, longest):
            if piece and len(piece) + len(part) >= longest:
                yield piece
                piece = ""
            piece = f"{piece} {part}".lstrip()
    if piece:
        yield piece


def _files(name: str) -> Files:
    if not (parts := _VOICE_NAME.fullmatch(name)):
        raise Problem(
            f"“{name}” is not the name of a Piper voice, which looks like {DEFAULT_VOICE}. "
            "Change it on the Extensions tab."
        )
    locale, language, speaker, quality = parts.groups()
    path = f"{language}/{locale}/{speaker}/{quality}/{name}.onnx"
    return Files(f"the voice {name}", _REPOSITORY, (f"{path}.json", path))
