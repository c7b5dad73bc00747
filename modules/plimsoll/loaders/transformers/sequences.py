"""A transformers model as a Model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch

from plimsoll.loaders.device_logits import HEAD_SIZE, DeviceLogits, DeviceRows
from plimsoll.loaders.heavy import LoadReport, Logits, Scores, State, Step, Tokenizer
from plimsoll.loaders.sight import Eye
from plimsoll.loaders.transformers.caches import Caches, Network, Tensor
from plimsoll.loaders.transformers.devices import MetalHoard, input_device, wait_for_gpus


class TorchSequences:
    def __init__(self, model: Network, caches: Caches, tokenizer: Tokenizer, report: LoadReport) -> None:
        self.report = replace(report, checks_drafts=caches.checks_drafts, forks_copy=caches.forks_copy)
        self.tokenizer = tokenizer
        self.vocabulary_size: int = model.config.get_text_config(decoder=True).vocab_size
        self.always_rewinds = caches.always_rewinds
        self.network = model
        self.caches = caches
        self.eye: Eye | None = None
        device = input_device(model).type
        self._on_cpu = device == "cpu"
        self._hoard = MetalHoard(torch.mps) if device == "mps" else None
        self.gives_heads = not self._on_cpu
        self._bfloat16 = model.dtype == torch.bfloat16

    def forward(self, steps: Sequence[Step]) -> list[Logits]:
        if not steps:
            return []
        if self._hoard:
            self._hoard.trim()
        tokens = sum(len(step.tokens) for step in steps)
        with torch.inference_mode(), _without_onednn(self._on_cpu and self._bfloat16 and tokens == 1):
            rows = TorchRows(self.caches.run(steps), self.gives_heads)
        wanted = sum(step.outputs for step in steps)
        if not self._on_cpu and tokens > wanted:
            wait_for_gpus()  # or their work would escape the timing of chunks
        return [DeviceLogits(rows, index) for index in range(wanted)]

    def rewind(self, seq: int, keep: int) -> bool:
        return self.caches.rewind(seq, keep)

    def snapshot(self, seq: int) -> object:
        return self.caches.snapshot(seq)

    def restore(self, seq: int, keep: int, snapshot: object) -> None:
        self.caches.restore(seq, keep, snapshot)

    def export(self, seq: int) -> State | None:
        with torch.inference_mode():
            return self.caches.export(seq)

    def adopt(self, seq: int, length: int, state: State) -> None:
        with torch.inference_mode():
            self.caches.adopt(seq, length, state)

    def fork(self, source: int, target: int) -> None:
        self.caches.fork(source, target)

    def drop(self, seq: int) -> None:
        self.caches.drop(seq)


class TorchRows(DeviceRows):
    def __init__(self, logits: Tensor, gives_heads: bool) -> None:
        super().__init__(gives_heads)
        self._logits = logits

    def fetch_best(self) -> list[tuple[int, float]]:
        if self._logits.device.type == "cpu":  # where NumPy is several times faster at this
            rows = map(self.row, range(len(self._logits)))
            return [(int(token := row.argmax()), float(row[token])) for row in rows]
        values, tokens = self._logits.max(dim=-1)
        pairs = torch.stack([tokens.float(), values.float()], dim=1)  # one copy; exact up to 2**24 tokens
        return [(int(token), value) for token, value in pairs.tolist()]

    def fetch(self, rows: slice) -> Scores:
        scores: Scores = self._logits[rows].cpu().float().numpy()
        return scores

    def fetch_heads(self, temperatures: Sequence[float]) -> Scores:
        logits = self._logits.float()
        values, tokens = logits.topk(min(HEAD_SIZE, logits.shape[-1]), sorted=False)
        gaps = logits - values.amin(dim=-1, keepdim=True)
        gaps = gaps.masked_fill(gaps > 0, -torch.inf)
        rests = [(gaps / each).exp().sum(dim=-1, keepdim=True) for each in temperatures]
        heads: Scores = torch.cat([values, tokens.float(), *rests], dim=-1).cpu().numpy()
        return heads


@contextmanager
def _without_onednn(wanted: bool) -> Iterator[None]:
    """For one row of bfloat16, PyTorch's own kernel is faster than oneDNN's; for more it is far slower."""
    before = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = before and not wanted
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before
