"""Whisper, in its own process. It stays on the CPU, and leaves the GPU to the language model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plimsoll.extension import Problem

from . import sound
from .listening import RATE

try:
    import torch
    import transformers
    from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE
except ModuleNotFoundError:
    raise Problem(
        "Whisper needs the transformers loader, which is not installed yet. "
        "The Model tab shows how far that is, or how to install it."
    ) from None

_LONGEST_PROMPT = 200  # tokens; the rest of Whisper's 448 are for the text
_TOKENS_A_SECOND = 7  # more than fast English takes
# Whisper hears "you" or "Thanks for watching" in silence. More words than that are kept, whatever it doubts.
_LIKELY_SILENCE = 0.7
_LONGEST_PHANTOM = 25  # characters

Heard = list[tuple[float, float, str]]


class Whisper:
    def __init__(self, settings: Mapping[str, str]) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.set_grad_enabled(False)
        folder = settings["folder"]
        self._model = transformers.WhisperForConditionalGeneration.from_pretrained(
            folder, dtype=torch.float32
        )
        self._processor = transformers.WhisperProcessor.from_pretrained(folder)
        marks = self._model.generation_config.lang_to_id
        self._language_tokens = {LANGUAGES[mark.strip("<|>")]: token for mark, token in marks.items()}

    def language_named(self, name: str) -> str:
        """Whisper's name for "de", "de-AT" or "German". Empty stays empty."""
        wanted = name.strip().lower().replace("_", "-").partition("-")[0]
        language: str = LANGUAGES.get(TO_LANGUAGE_CODE.get(wanted, wanted), "")
        if name.strip() and language not in self._language_tokens:
            raise Problem(f"Whisper knows no language “{name[:40]}”. Give a code such as en or de, or none.")
        return language

    def decode(self, file: bytes) -> NDArray[np.int16]:
        return sound.decode(file, RATE)

    def transcribe(
        self, samples: NDArray[np.int16], language: str, prompt: str, temperature: float, timed: bool
    ) -> tuple[str, Heard]:
        """Up to 30 seconds. With no language, it gives the one that it detects in speech."""
        wave, seconds = samples.astype(np.float32) / 32768, len(samples) / RATE
        features = self._processor(wave, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True)
        encoded = self._model.get_encoder()(features.input_features)
        likeliest, silence = self._first_impression(encoded)
        options = {"language": language or likeliest, "task": "transcribe", "temperature": float(temperature)}
        if prompt.strip():
            options["prompt_ids"] = self._prompt_ids(prompt)
        parts = None if timed else self._whole(encoded, seconds, options)
        if parts is None:
            found = self._model.generate(**features, **options, return_timestamps=True, return_segments=True)
            parts = [
                (float(each["start"]), float(each["end"]), each["tokens"]) for each in found["segments"][0]
            ]
        heard = [(min(start, seconds), min(end, seconds), self._text(tokens)) for start, end, tokens in parts]
        if silence > _LIKELY_SILENCE and sum(len(text) for _, _, text in heard) <= _LONGEST_PHANTOM:
            return language, []
        return language or likeliest, [each for each in heard if each[2].strip()]

    def _whole(
        self, encoded: Any, seconds: float, options: Mapping[str, Any]
    ) -> list[tuple[float, float, Any]] | None:
        """None if it runs on. It may be repeating itself, which timestamps put an end to."""
        most = 20 + int(seconds * _TOKENS_A_SECOND)
        tokens = self._model.generate(encoder_outputs=encoded, max_new_tokens=most, **options)[0]
        return [(0, seconds, tokens)] if len(tokens) < most - 1 else None

    def _first_impression(self, encoded: Any) -> tuple[str, float]:
        """The likeliest language, and the chance that nobody speaks."""
        config = self._model.generation_config
        start = torch.tensor([[config.decoder_start_token_id]])
        chances = self._model(encoder_outputs=encoded, decoder_input_ids=start).logits[0, 0].softmax(-1)
        language = max(self._language_tokens, key=lambda name: float(chances[self._language_tokens[name]]))
        no_speech_token = config.no_timestamps_token_id - 1
        return language, float(chances[no_speech_token])

    def _prompt_ids(self, prompt: str) -> Any:
        ids = self._processor.get_prompt_ids(prompt[-20 * _LONGEST_PROMPT :].replace("<|", "< |"), "pt")
        return torch.cat([ids[:1], ids[1:][-_LONGEST_PROMPT:]])

    def _text(self, tokens: Any) -> str:
        return str(self._processor.decode(tokens, skip_special_tokens=True))
