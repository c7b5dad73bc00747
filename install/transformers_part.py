"""Installs the right build of PyTorch, and transformers on top of it."""

from functools import partial
from pathlib import Path

from install.errors import SetupError
from install.parts import Workshop
from install.plan import TorchBuild

_CHECK = """
import os
os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # a card hidden for one run is still there
import torch, transformers
print("CUDA works:", torch.cuda.is_available())
"""


def install_transformers(builds: tuple[TorchBuild, ...], shop: Workshop) -> str:
    return shop.first_that_works(builds, partial(_install_build, shop))


def _install_build(shop: Workshop, build: TorchBuild) -> str:
    version = shop.checkout.pinned_version("torch") + (f"+{build.variant}" if build.variant else "")
    # With `==`, pip would take the CPU build and the CUDA build for one another.
    torch = f"torch==={version}"
    if build.index:
        try:
            shop.packages.install(shop.task, "Installing PyTorch", "--no-deps", torch)
        except SetupError:
            # A mirror may have this build, but PyPI does not. Only torch itself comes from the other index.
            shop.packages.install(
                shop.task, "Installing PyTorch", "--no-deps", "--index-url", build.index, torch
            )
    requirements = shop.checkout.requirements["transformers"]
    pins = _pins_without_cuda(shop) if build.cuda and build.variant else None
    shop.packages.install(shop.task, "Installing transformers", torch, *requirements, pins=pins)
    answer = shop.check("Checking PyTorch", _CHECK)
    if build.cuda and "CUDA works: True" not in answer:
        return (
            "PyTorch cannot use the NVIDIA GPU. Check the driver with nvidia-smi, then run ./start.sh setup."
        )
    return build.note


def _pins_without_cuda(shop: Workshop) -> Path:
    """The pins hold the CUDA libraries of PyPI's torch. A build for an older CUDA names its own."""
    lines = shop.checkout.pins.read_text().splitlines(keepends=True)
    path = shop.checkout.venv / "pins-without-cuda.txt"
    path.write_text("".join(line for line in lines if not line.startswith(("cuda-", "nvidia-"))))
    return path
