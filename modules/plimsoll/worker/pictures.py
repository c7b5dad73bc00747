"""A request's pictures inside the worker."""

from collections.abc import Sequence
from itertools import count

from plimsoll.core.errors import PlimsollError
from plimsoll.core.picture import Picture
from plimsoll.loaders.heavy import Model
from plimsoll.loaders.sight import Eye, Seeing, cells_of, is_cell
from plimsoll.processes.service import as_plain_error
from plimsoll.worker.protocol import Measure, Measured


class Pictures:
    def __init__(self, model: Model, prompt: Sequence[int], pictures: Sequence[Picture]) -> None:
        self._model = model
        self._blocks: dict[int, tuple[Picture, int]] = {}  # by their first cell
        present = set(prompt) if pictures else set()
        for picture in pictures:
            for block in count():
                if (first := cells_of(picture, block, 1)[0]) not in present:
                    break
                self._blocks[first] = (picture, block)
        if pictures and is_cell(prompt[-1]):
            raise PlimsollError("The prompt ends with a picture. Put some text after it.")

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def read(self, seq: int, cells: Sequence[int]) -> None:
        _eye_of(self._model).read(seq, *self._blocks[cells[0]])


def measure(model: Model, asked: Measure) -> Measured:
    try:
        return Measured(asked.size, _eye_of(model).lay_out(asked.size))
    except Exception as error:
        return Measured(asked.size, str(as_plain_error(error)))


def _eye_of(model: Model) -> Eye:
    if not (isinstance(model, Seeing) and model.eye):
        raise PlimsollError("This model cannot see pictures.")
    return model.eye
