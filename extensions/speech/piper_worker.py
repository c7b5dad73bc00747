"""A Piper voice, in its own process."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnxruntime
from piper import PiperConfig, PiperVoice, SynthesisConfig

from plimsoll.extension import Problem

from . import sound

# Piper reads what is in [[ ]] as phonemes, and eSpeak takes control characters for commands.
_NOT_TEXT = re.compile(r"\[\[+|\]\]+|[\x00-\x1f]")
_PAUSE_SECONDS = 0.15  # after a sentence
_LONGEST_BREATH = 240  # phonemes at once; memory grows with them
_FAINTEST = 0.1  # anything quieter is not raised to full volume


class Piper:
    def __init__(self, settings: Mapping[str, str]) -> None:
        path = os.path.expanduser(settings["path"])  # noqa: PTH111 (pathlib's raises for an unknown user)
        if not (Path(path).is_file() and Path(f"{path}.json").is_file()):
            raise Problem(
                f"A voice needs both {path} and {path}.json. Change the voice on the Extensions tab."
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
        # It shares the cores and the memory with a model that is writing.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = False
        onnxruntime.disable_telemetry_events()
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._voice = PiperVoice(
            session, PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
        )
        self._rate = self._voice.config.sample_rate

    def say(self, text: str, speed: float) -> bytes:
        manner = SynthesisConfig(length_scale=self._voice.config.length_scale / speed)
        said = bytearray()
        for sentence in self._voice.phonemize(_NOT_TEXT.sub(" ", text)):
            for breath in _breaths(sentence, int(_LONGEST_BREATH * min(speed, 1))):
                wave = self._voice.phoneme_ids_to_audio(self._voice.phonemes_to_ids(breath), manner)
                said += (wave * (32767 / max(np.abs(wave).max(), _FAINTEST))).astype(np.int16).tobytes()
            said += bytes(2 * int(self._rate * _PAUSE_SECONDS / speed))
        return bytes(said)

    def encode(self, samples: bytes, form: str) -> bytes:
        return sound.encode(np.frombuffer(samples, np.int16), self._rate, form)


def _breaths(phonemes: list[str], longest: int) -> Iterator[list[str]]:
    """Cut after a comma if there is one, else between words."""
    while len(phonemes) > longest:
        places = range(longest, longest // 3, -1)
        end = next((at for mark in ", " for at in places if phonemes[at - 1] == mark), longest)
        yield phonemes[:end]
        phonemes = phonemes[end:]
    if phonemes:
        yield phonemes
