"""Whether PyTorch and transformers start, and which GPUs they can reach."""

import torch
import transformers

from plimsoll.loaders.light import Finding


def reachable_devices() -> tuple[str, ...]:
    if torch.cuda.is_available():
        return ("cuda",)
    return ("metal",) if torch.backends.mps.is_available() else ()


def probe() -> Finding:
    torch.ones(2).sum().item()
    _ = transformers.PreTrainedModel  # transformers imports lazily
    return Finding(reachable_devices())
