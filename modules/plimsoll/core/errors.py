"""Failures that are shown to the user as they are, without a traceback."""


class PlimsollError(Exception):
    """Its message names the cause and the way out, in a sentence or two of plain text."""


class Cancelled(PlimsollError):
    """The user stopped the work."""


class NoModel(PlimsollError):
    def __init__(self, message: str = "No model is loaded. Choose one on the Model tab.") -> None:
        super().__init__(message)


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
