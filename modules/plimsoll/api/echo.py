"""A completion's prompt, repeated before its reply."""

from collections.abc import Sequence
from functools import cached_property

from plimsoll.api.call import Call
from plimsoll.api.errors import ApiError
from plimsoll.core.events import TokenLogprob
from plimsoll.engine.job import Job
from plimsoll.engine.lease import Lease
from plimsoll.engine.next_tokens import read_survey, scoring_request


class Echo:
    def __init__(self, text: str) -> None:
        self.text = text
        self.first_piece: bytes | None = None  # once it is being scored
        self._scoring: Job | None = None

    def score(self, call: Call, lease: Lease, tokens: Sequence[int], alternatives: int) -> None:
        if lease.model.facts.encoder_decoder:
            message = "An encoder-decoder model does not predict its prompt. Leave out `echo` or `logprobs`."
            raise ApiError(message, param="echo")
        if tokens:
            [self.first_piece] = lease.backend.token_pieces(tokens[:1])
        if len(tokens) > 1:
            self._scoring = lease.backend.submit(scoring_request(tokens, alternatives))
            call.own(self._scoring)

    @cached_property
    def logprobs(self) -> Sequence[TokenLogprob]:
        """Of each token but the first, which nothing predicts. It waits for the model."""
        return read_survey(self._scoring) if self._scoring else ()
