"""Whether MLX starts, and which GPU it can reach."""

import mlx.core as mx

from plimsoll.loaders.light import Finding
from plimsoll.loaders.mlx.library import import_mlx_lm


def reachable_devices() -> tuple[str, ...]:
    if mx.default_device() != mx.gpu:
        return ()
    return ("metal",) if mx.metal.is_available() else ("cuda",)


def recommended_working_set() -> int | None:
    """None without Metal."""
    size: int | None = mx.device_info().get("max_recommended_working_set_size")
    return size


def probe() -> Finding:
    import_mlx_lm()
    mx.ones(2).sum().item()
    return Finding(reachable_devices(), metal_limit_bytes=recommended_working_set())
