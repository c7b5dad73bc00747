"""Failures that are shown to the user as they are, without a traceback."""


class PlimsollError(Exception):
    """Its message names the cause and the way out, in a sentence or two of plain text."""


class Cancelled(PlimsollError):
    """The user stopped the work."""


class NoModel(PlimsollError):
    def __init__(self, message: str = "No model is loaded. Choose one on the Model tab.") -> None:
        super().__init__(message)


class UnknownModel(PlimsollError):
    """The catalog has no model of that name."""


class UnsuitableModel(PlimsollError):
    """The model that was named cannot do what was asked of it."""


class ModelsBusy(PlimsollError):
    """Only a model that is in use could make room for the one that is wanted."""


class BadInput(PlimsollError):
    """The fault is in what was sent, so trying again is of no use."""


class InputTooLong(BadInput):
    def __init__(self, index: int, tokens: int, limit: int) -> None:
        super().__init__(index, tokens, limit)
        self.index = index
        self.tokens = tokens
        self.limit = limit

    def __str__(self) -> str:
        return (
            f"Input {self.index} has {self.tokens:,} tokens, and the embedding model takes at most "
            f"{self.limit:,}. Split it into shorter passages."
        )


class QueueFull(PlimsollError):
    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.limit = limit

    def __str__(self) -> str:
        return (
            f"The queue is full: it holds {self.limit:,} requests, running and waiting. "
            "Try again in a moment, or raise --queue-limit."
        )


class ContextOverflow(PlimsollError):
    """A prompt leaves no room for a reply."""

    def __init__(self, prompt_tokens: int, n_ctx: int) -> None:
        super().__init__(prompt_tokens, n_ctx)
        self.prompt_tokens = prompt_tokens
        self.n_ctx = n_ctx

    def __str__(self) -> str:
        return (
            f"The prompt has {self.prompt_tokens:,} tokens, which leaves no room for a reply in a context "
            f"of {self.n_ctx:,}. Shorten it, or load the model with a larger context (--n-ctx)."
        )
