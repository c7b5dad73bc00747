"""A two-way pipe of Python objects between the app and one of its children."""

import threading
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

Sent = TypeVar("Sent")
Received = TypeVar("Received")


class ChannelClosed(Exception):
    """The other end has gone."""


class Channel(Generic[Sent, Received]):
    """Any thread may send; one thread at a time receives."""

    def __init__(self, descriptor: int) -> None:
        self._connection: Connection[Sent, Received] = Connection(descriptor)
        self._sending = threading.Lock()

    def send(self, message: Sent) -> None:
        try:
            with self._sending:
                self._connection.send(message)
        except OSError as error:
            raise ChannelClosed from error

    def has_message(self, timeout: float = 0) -> bool:
        """Also true once the other end has gone, so that `receive` can say so."""
        try:
            return self._connection.poll(timeout)
        except OSError:
            return True

    def receive(self) -> Received:
        try:
            return self._connection.recv()
        except (EOFError, OSError) as error:
            raise ChannelClosed from error

    def close(self) -> None:
        """Only for the receiving thread, or when none is receiving."""
        with self._sending:
            self._connection.close()
