"""Numbers by which a page can tell that what it shows is out of date."""

import itertools
import time
from collections.abc import Iterator


def revisions() -> Iterator[int]:
    """They start from the clock, so that a page left open through a restart sees a change."""
    return itertools.count(time.time_ns() // 1_000_000)  # milliseconds, which JavaScript holds exactly
