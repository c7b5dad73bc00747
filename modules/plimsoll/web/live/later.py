"""How an action says that its answer takes a while."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Later:
    """A page's calls are answered in order, but not this one: Stop must never wait behind the network."""

    action: Callable[[], object]
