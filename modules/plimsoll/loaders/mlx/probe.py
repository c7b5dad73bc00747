"""Whether MLX starts, and which GPU it can reach."""

import importlib

import mlx.core as mx

from plimsoll.loaders.light import Finding


def reachable_devices() -> tuple[str, ...]:
    if mx.default_device() != mx.gpu:
        return ()
    return ("metal",) if mx.metal.is_available() else ("cuda",)


def probe() -> Finding:
    importlib.import_module("mlx_lm")
    # On the CPU, compiled functions need a C++ compiler, so the probe runs one as a model would.
    mx.compile(lambda values: values * 2 + 1)(mx.ones(2)).sum().item()
    return Finding(reachable_devices())
