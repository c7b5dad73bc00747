"""The heavy half of every extension's loader. Its environment tells a child process whose it is."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from plimsoll.core.errors import PlimsollError
from plimsoll.core.extension_code import ExtensionCode
from plimsoll.loaders.extension import FAULT_MARK
from plimsoll.plugins.faults import describe_fault

_VARIABLE = "PLIMSOLL_EXTENSION_LOADER"
_LONGEST_SETTINGS = 50_000  # Linux starts no process with a variable of over 128 KiB


class Fault(PlimsollError):
    """The extension is at fault, and not the model."""


@dataclass(frozen=True)
class Recipe:
    vocabulary: ExtensionCode
    model: ExtensionCode
    settings: str  # JSON

    def as_environment(self) -> dict[str, str]:
        if len(self.settings) > _LONGEST_SETTINGS:
            raise PlimsollError(
                f"A loader's settings have at most {_LONGEST_SETTINGS:,} characters. Use a file."
            )
        code = self.model
        folder = str(code.folder) if code.folder else None
        return {
            _VARIABLE: json.dumps(
                [code.extension, folder, self.vocabulary.target, code.target, self.settings]
            )
        }

    @classmethod
    def from_environment(cls) -> Self:
        name, folder, vocabulary, model, settings = json.loads(os.environ[_VARIABLE])
        folder = Path(folder) if folder else None
        return cls(ExtensionCode(name, folder, vocabulary), ExtensionCode(name, folder, model), settings)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """For the extension's code. Its Problems are about the model; anything else is a Fault."""
        try:
            yield
        except PlimsollError as problem:
            raise PlimsollError(str(problem)) from None  # the app may not know its class
        except MemoryError:
            raise PlimsollError("Memory ran out. Close other programs, or use a shorter context.") from None
        except BaseException as error:  # such as SystemExit; a child gets no KeyboardInterrupt from outside
            raise Fault(FAULT_MARK + " ".join(describe_fault(error, self.model.folder).split())) from None
