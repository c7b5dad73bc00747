"""What a request reports while it runs. Every request ends with exactly one Done or Failed."""

from dataclasses import dataclass
from typing import Literal

FinishReason = Literal[
    "end",  # the model wrote one of its end tokens
    "stop_string",
    "length",  # max_new_tokens was reached
    "context_full",
    "cancelled",
]


@dataclass(frozen=True)
class Queued:
    """The request waits for its turn."""


@dataclass(frozen=True)
class Progress:
    """How many of the prompt's tokens have been read."""

    done: int
    total: int


@dataclass(frozen=True)
class TokenLogprob:
    """By the model's own distribution, before any bias, penalty or sampler."""

    token: int
    piece: bytes  # perhaps part of a character
    logprob: float
    alternatives: tuple["TokenLogprob", ...] = ()  # the likeliest at this place, best first


@dataclass(frozen=True)
class Text:
    """New text, always in whole characters."""

    text: str
    # If asked for: those of the tokens since the last Text. The very last may come with an empty text.
    logprobs: tuple[TokenLogprob, ...] = ()


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int = 0
    cached_tokens: int = 0  # the part of the prompt that did not have to be read again
    reply_tokens: int = 0  # without the end token
    prompt_seconds: float = 0.0  # until the first token was chosen
    reply_seconds: float = 0.0  # from then on
    reply_steps: int = 0  # tokens chosen during reply_seconds
    guessed_tokens: int = 0  # by drafting
    right_guesses: int = 0

    @property
    def prompt_speed(self) -> float | None:
        """Tokens read per second, if any were read."""
        read = self.prompt_tokens - self.cached_tokens
        return read / self.prompt_seconds if read and self.prompt_seconds else None

    @property
    def reply_speed(self) -> float | None:
        """Tokens written per second, if there were enough to time."""
        return self.reply_steps / self.reply_seconds if self.reply_steps and self.reply_seconds else None


@dataclass(frozen=True)
class Done:
    reason: FinishReason
    usage: Usage
    seed: int
    token_ids: tuple[int, ...] = ()
    explanation: str = ""  # a sentence for the user when the reply is empty or was cut short
    notices: tuple[str, ...] = ()  # each option that had to be corrected or left out
    logprobs: tuple[TokenLogprob, ...] = ()  # if asked for: one for each of token_ids
    stop_string: str | None = None  # the one that ended it


@dataclass(frozen=True)
class Failed:
    """Text that came before this stays valid."""

    message: str
    refused: bool = False  # the request itself was at fault, and nothing was written
    overflow: bool = False  # by being too long, as a remote server found


@dataclass(frozen=True)
class ProcessorFailed:
    """An extension's logits processor was dropped. It goes to the job's `on_fault`, not to its reader."""

    extension: str
    target: str
    words: str  # the error, and its place in the extension's files
    lacks_module: bool = False


Event = Queued | Progress | Text | Done | Failed
WorkerEvent = Event | ProcessorFailed
