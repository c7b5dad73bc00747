"""Which of NVML's cards CUDA will use, and in which order."""

import contextlib
import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any, TypeVar

_Card = TypeVar("_Card")


def visible_handles(nvml: ModuleType) -> tuple[Any, ...]:
    by_uuid = {}
    for index in range(nvml.nvmlDeviceGetCount()):
        with contextlib.suppress(nvml.NVMLError):  # the count includes cards that this user may not open
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
            by_uuid[nvml.nvmlDeviceGetUUID(handle)] = handle
    return visible_cards(by_uuid, os.environ.get("CUDA_VISIBLE_DEVICES"))


def visible_cards(by_uuid: Mapping[str, _Card], visible: str | None) -> tuple[_Card, ...]:
    """CUDA reads its variable as indexes or starts of UUIDs, up to the first that names no card."""
    if visible is None or visible.startswith("MIG-"):
        return tuple(by_uuid.values())
    cards = []
    for word in map(str.strip, visible.split(",")):
        named = [
            card
            for index, (uuid, card) in enumerate(by_uuid.items())
            if word == str(index) or (word.startswith("GPU-") and uuid.startswith(word))
        ]
        if not named:
            break
        cards.append(named[0])
    return tuple(cards)
