"""Work for a client that has left ends at its next step."""

from anyio import from_thread
from fastapi import Request

from plimsoll.extension import Problem

from .downloads import Check


def still_waiting(request: Request) -> Check:
    """For a route that runs on a thread."""

    def check() -> None:
        if from_thread.run(request.is_disconnected):
            raise Problem("The client left.")

    return check
