"""Whether a loader can be used on this computer."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from plimsoll.core.hardware import Gpu


@dataclass(frozen=True)
class LoaderState:
    name: str
    usable: bool
    reason: str  # what it runs on; or, when unusable, the cause and the cure
    pending: bool = False  # still being installed or checked, so it may become usable
    notice: str = ""  # something to announce although it works, such as a CPU-only build beside a GPU
    devices: tuple[
        str, ...
    ] = ()  # accelerators that the installed library can reach: "cuda", "metal", "vulkan"
    other_gpus: tuple[Gpu, ...] = ()
    metal_limit_bytes: int | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
