"""A decoder-only model on a packed row."""

from collections.abc import Sequence

from plimsoll.loaders.heavy import State, Step
from plimsoll.loaders.transformers.caches import AlwaysRewinding, Network, Tensor
from plimsoll.loaders.transformers.devices import input_device
from plimsoll.loaders.transformers.packed.attention import Row, install
from plimsoll.loaders.transformers.packed.layout import lay_out
from plimsoll.loaders.transformers.packed.lean import LeanNetwork, can_run_lean
from plimsoll.loaders.transformers.packed.pool import Pool


class PackedCaches(AlwaysRewinding):
    checks_drafts = True

    def __init__(self, model: Network, capacity: int, eager: bool) -> None:
        install(model)
        self._model = model
        self._device = input_device(model)
        self._eager = eager
        self._pool = Pool(capacity)
        self._lean = LeanNetwork(model, eager) if can_run_lean(model) else None

    def run(self, steps: Sequence[Step]) -> Tensor | None:
        layout = lay_out(steps, self._pool, self._device)
        if self._lean:
            return self._lean.logits(layout)
        output = self._model(
            input_ids=layout.tokens,
            position_ids=layout.positions[None],
            use_cache=False,
            logits_to_keep=layout.wanted,
            packed_row=Row(layout.reading, self._eager),
        )
        return output.logits[0]

    def rewind(self, seq: int, keep: int) -> bool:
        self._pool.table.cut(seq, keep)
        return True

    def export(self, seq: int) -> State | None:
        return self._pool.export(seq)

    def adopt(self, seq: int, length: int, state: State) -> None:
        if not self._pool.has_layers:
            self.run([Step(seq, [0], False)])
            self.drop(seq)
        self._pool.adopt(seq, length, state)

    def fork(self, source: int, target: int) -> None:
        self._pool.table.fork(source, target)

    def drop(self, seq: int) -> None:
        self._pool.table.cut(seq, 0)
