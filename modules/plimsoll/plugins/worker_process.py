"""An extension's worker, in its own process."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from plimsoll.core.errors import PlimsollError
from plimsoll.core.extension_code import ExtensionCode
from plimsoll.plugins.faults import describe_fault

_SIMPLE = (type(None), bool, int, float, str, bytes, bytearray)


class Hosted:
    def __init__(self, name: str, code: ExtensionCode, settings: str) -> None:
        self._name = name
        self._code = code
        with self._explained("while loading"):
            self._model = code.load()(json.loads(settings))

    def is_ready(self) -> bool:
        return True

    def run(self, method: str, arguments: tuple[object, ...]) -> object:
        if not callable(function := getattr(self._model, method, None)):
            raise PlimsollError(f"{self._name} has no method {method}.")
        with self._explained(f"in {method}"):
            result = function(*arguments)
            require_plain(result, f"The result of {method}")
        return result

    @contextmanager
    def _explained(self, place: str) -> Iterator[None]:
        try:
            yield
        except PlimsollError as problem:
            raise PlimsollError(str(problem)) from None  # the app may not know its class
        except BaseException as error:  # such as SystemExit; a child gets no KeyboardInterrupt from outside
            whose = f"{self._name} of the extension {self._code.extension}"
            raise PlimsollError(
                f"{whose} failed {place}. {describe_fault(error, self._code.folder)}"
            ) from None


def require_plain(value: object, what: str) -> None:
    """Anything else would make the other process import its library, which for a tensor is torch."""
    kind = type(value)
    if isinstance(value, dict | list | tuple) and kind in (dict, list, tuple):
        for item in value.items() if isinstance(value, dict) else value:
            require_plain(item, what)
    elif kind not in _SIMPLE and not (
        isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject
    ):
        raise PlimsollError(
            f"{what} cannot hold the type {kind.__name__}. Use JSON's types, tuples, bytes and NumPy arrays."
        )
