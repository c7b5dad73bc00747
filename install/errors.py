"""The two ways in which set-up ends early."""


class SetupError(Exception):
    """Its message names the cause and the way out, and is shown as it is."""


class Stopped(BaseException):
    """A signal, or the end of the app, stopped the work. What is unfinished resumes at the next start."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number
