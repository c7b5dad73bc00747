"""Installs the best build of llama.cpp that works on this computer."""

from functools import partial
from pathlib import Path

from install.errors import SetupError
from install.llama_wheels import get_wheel
from install.parts import Workshop
from install.plan import LlamaBuild, LlamaPlan

_CHECK = """
import os
os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # a card hidden for one run is still there
import llama_cpp
llama_cpp.llama_backend_init()
print("GPU found:", llama_cpp.llama_supports_gpu_offload())
"""
_CUDA_LIBRARIES = ("libcudart", "libcublas", "libcublasLt")


def install_llama(plan: LlamaPlan, shop: Workshop) -> str:
    try:
        return shop.first_that_works(plan.builds, partial(_install_build, shop))
    except SetupError as failure:
        raise SetupError(f"{failure} {plan.cure}".strip()) from failure


def _install_build(shop: Workshop, build: LlamaBuild) -> str:
    wheel = get_wheel(shop, build)
    _install_wheel(shop, wheel)
    if build.runtime:
        shop.packages.install_list(shop.task, "Installing NVIDIA's libraries", build.runtime)
        _link_cuda_libraries(shop.checkout.site_packages)
    try:
        answer = shop.check("Checking llama.cpp", _CHECK)
    except SetupError:
        wheel.unlink(missing_ok=True)  # so that the next try starts afresh
        raise
    has_gpu = "GPU found: True" in answer
    if build.device != "CPU" and not has_gpu:
        raise SetupError(f"llama.cpp's {build.device} build found no GPU. Check the GPU's driver.")
    # The user's CMAKE_ARGS can turn a CPU build into one for a GPU.
    return "" if has_gpu else build.note


def _install_wheel(shop: Workshop, wheel: Path) -> None:
    # These go past the queue for pip, where they could wait for all of PyTorch: they share no file with it.
    doing = "Installing llama.cpp"
    if shop.packages.has("llama_cpp_python"):  # all builds have the same version
        shop.packages.pip(shop.task, doing, "install", "--force-reinstall", "--no-deps", wheel)
    shop.packages.pip(shop.task, doing, "install", "--constraint", shop.checkout.pins, wheel)


def _link_cuda_libraries(site_packages: Path) -> None:
    """The makers' CUDA wheels expect a toolkit. Failing that, they look in their own folder."""
    for name in _CUDA_LIBRARIES:
        for library in site_packages.glob(f"nvidia/*/lib/{name}.so.*"):
            link = site_packages / "llama_cpp" / "lib" / library.name
            link.unlink(missing_ok=True)
            link.symlink_to(Path("../..") / library.relative_to(site_packages))
