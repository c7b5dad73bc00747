"""Waiting for a server that says it is busy."""

import asyncio
import logging
import random

from plimsoll.engine.remote.faults import Refusal, Unavailable

_log = logging.getLogger(__name__)
_MOST_TRIES = 6
_LONGEST_WAIT_SECONDS = 120


class Patience:
    """For one request."""

    def __init__(self) -> None:
        self._tries = 0

    async def wait_after(self, refusal: Refusal) -> None:
        """Raises Unavailable once it has run out."""
        self._tries += 1
        # Uneven, so that the rows of a batch do not all come back together.
        seconds = (
            2 ** (self._tries - 1) * random.uniform(0.75, 1.25) if refusal.wait is None else refusal.wait
        )
        if seconds > _LONGEST_WAIT_SECONDS:
            raise Unavailable(
                f"{refusal} It asks for a wait of {seconds:,.0f} seconds. Try again after that."
            )
        if self._tries == _MOST_TRIES:
            raise Unavailable(f"{refusal} It was still busy after {_MOST_TRIES} tries. Try again later.")
        _log.info("%s Trying again in %.1f s.", refusal, seconds)
        await asyncio.sleep(seconds)
