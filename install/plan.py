"""What to install on a given computer. Pure functions, so that every platform can be tested anywhere."""

from dataclasses import dataclass

from install.computer import Computer, Nvidia
from install.errors import SetupError

_LLAMA_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
_TORCH_INDEX = "https://download.pytorch.org/whl"
_NEWEST_PYTHON_FOR_TORCH = (3, 14)
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}  # by CUDA's major version
_OLDEST_CARD = {11: (5, 0), 12: (6, 0), 13: (7, 5)}
_BLACKWELL = (10, 0)  # needs CUDA 12.8
_GIB = 2**30
_NO_METAL = "GGML_METAL=OFF"


@dataclass(frozen=True)
class LlamaBuild:
    device: str  # "CPU", "Metal", "CUDA" or "Vulkan"
    defines: tuple[str, ...] = ()  # for CMake
    index: str = ""  # of the makers' prebuilt wheel; empty when it is compiled here
    runtime: str = ""  # the dependency group with libraries that the wheel leaves out
    note: str = ""  # to announce when this build is the one in use


@dataclass(frozen=True)
class LlamaPlan:
    builds: tuple[LlamaBuild, ...]  # best first
    cure: str  # what the user can install to make a better build possible


@dataclass(frozen=True)
class TorchBuild:
    variant: str = ""  # the local version, such as "cpu"; PyPI's own build has none
    cuda: bool = False
    note: str = ""

    @property
    def index(self) -> str:
        return f"{_TORCH_INDEX}/{self.variant}" if self.variant else ""


@dataclass(frozen=True)
class Unsupported:
    reason: str


def require_native_python(computer: Computer) -> None:
    if computer.machine != computer.python_machine:
        raise SetupError(
            "This Python is an Intel program running under Rosetta, so it cannot use this Mac's GPU. Install "
            "Python from python.org, or with Homebrew in /opt/homebrew, and run ./start.sh again."
        )


def plan_llama(computer: Computer) -> LlamaPlan:
    on_gpu = [] if computer.ignore_gpu else _gpu_builds(computer)
    gpu = _gpu_name(computer)
    cure = _llama_cure(computer)
    note = f"llama.cpp runs on the CPU only, although this computer has {gpu}. {cure}" if gpu else ""
    on_cpu = []
    if computer.has_compiler:
        defines = (_NO_METAL,) if computer.system == "macos" else ()
        on_cpu.append(LlamaBuild("CPU", defines, note=note.strip()))
    if computer.system == "linux" or computer.apple_silicon:
        generic = f"llama.cpp is a generic build, slower than one compiled for this computer. {cure}"
        on_cpu.append(LlamaBuild("CPU", index=f"{_LLAMA_INDEX}/cpu", note=(note or generic).strip()))
    return LlamaPlan((*on_gpu, *on_cpu), cure)


def _gpu_builds(computer: Computer) -> list[LlamaBuild]:
    builds = []
    if computer.apple_silicon:
        if computer.has_compiler:
            builds.append(LlamaBuild("Metal", ("GGML_METAL=ON", "CMAKE_OSX_ARCHITECTURES=arm64")))
        return [*builds, LlamaBuild("Metal", index=f"{_LLAMA_INDEX}/metal")]
    has_prebuilt = computer.machine == "x86_64"
    if nvidia := computer.nvidia:
        if computer.has_compiler and (nvcc := _usable_nvcc(computer)):
            builds.append(LlamaBuild("CUDA", ("GGML_CUDA=ON", f"CMAKE_CUDA_COMPILER={nvcc}")))
        if has_prebuilt and _runs_cuda(nvidia, (13, 0)):
            builds.append(LlamaBuild("CUDA", index=f"{_LLAMA_INDEX}/cu130", runtime="cuda13-runtime"))
        elif has_prebuilt and _runs_cuda(nvidia, (12, 4)):
            builds.append(LlamaBuild("CUDA", index=f"{_LLAMA_INDEX}/cu124", runtime="cuda12-runtime"))
    if _gpu_name(computer) and computer.has_vulkan:
        if computer.has_compiler and computer.has_vulkan_sdk:
            builds.append(LlamaBuild("Vulkan", ("GGML_VULKAN=ON",)))
        if has_prebuilt:
            builds.append(LlamaBuild("Vulkan", index=f"{_LLAMA_INDEX}/vulkan"))
    return builds


def _runs_cuda(nvidia: Nvidia, version: tuple[int, ...]) -> bool:
    major = min(version[0], max(_OLDEST_DRIVER))
    return (
        major in _OLDEST_DRIVER
        and nvidia.driver >= _OLDEST_DRIVER[major]
        and min(nvidia.capabilities) >= _OLDEST_CARD[major]
        and (max(nvidia.capabilities) < _BLACKWELL or version >= (12, 8))
    )


def _usable_nvcc(computer: Computer) -> str | None:
    nvidia, toolkit = computer.nvidia, computer.cuda_toolkit
    return toolkit.nvcc if nvidia and toolkit and _runs_cuda(nvidia, toolkit.version) else None


def _gpu_name(computer: Computer) -> str:
    if computer.ignore_gpu:
        return ""
    if computer.apple_silicon:
        return "an Apple GPU"
    makers = ("NVIDIA",) if computer.nvidia else computer.gpu_makers
    return f"an {makers[0]} GPU" if makers else ""


def _llama_cure(computer: Computer) -> str:
    missing = []
    if not computer.has_compiler and computer.system == "macos":
        missing.append("Apple's Command Line Tools (xcode-select --install)")
    elif not computer.has_compiler:
        missing.append("a C++ compiler (on Debian or Ubuntu: sudo apt install build-essential)")
    if computer.system == "linux" and _gpu_name(computer):
        if computer.nvidia:
            if not _usable_nvcc(computer):
                missing.append("a CUDA toolkit that suits the card and its driver")
        elif "NVIDIA" in computer.gpu_makers:
            missing.append("NVIDIA's driver")
        elif not (computer.has_vulkan and computer.has_vulkan_sdk):
            missing.append(
                "Vulkan (on Debian or Ubuntu: "
                "sudo apt install mesa-vulkan-drivers libvulkan-dev glslc spirv-headers)"
            )
    return f"Install {' and '.join(missing)}; the next start then rebuilds it." if missing else ""


def cmake_include(trim: str, build: LlamaBuild) -> str:
    """llama-cpp-python forces Metal on for every Mac, over any -D. Only a plain variable overrules it."""
    return trim + ("set(GGML_METAL OFF)\n" if _NO_METAL in build.defines else "")


def compile_jobs(device: str, cores: int, memory_bytes: int) -> int:
    """As many compilers as there are cores, unless they would run out of memory."""
    bytes_per_job = 3 * _GIB if device == "CUDA" else _GIB
    return max(1, min(cores, memory_bytes // bytes_per_job))


def plan_torch(computer: Computer) -> tuple[TorchBuild, ...] | Unsupported:
    """The builds to try, best first."""
    if computer.system == "macos" and not computer.apple_silicon:
        return Unsupported(
            "PyTorch is no longer made for Intel Macs. Use a GGUF model, which llama.cpp runs."
        )
    if lack := _lacks_wheels("PyTorch", computer, oldest_glibc=(2, 28)):
        return lack
    if computer.python > _NEWEST_PYTHON_FOR_TORCH:
        return Unsupported(
            f"PyTorch is not made for Python {_dotted(computer.python)} yet. "
            f"Install Python {_dotted(_NEWEST_PYTHON_FOR_TORCH)}, delete .venv and run ./start.sh again."
        )
    if computer.apple_silicon:
        return (TorchBuild(),)
    if not computer.nvidia or computer.ignore_gpu:
        return (TorchBuild("cpu"),)
    note = "PyTorch runs on the CPU only, although this computer has an NVIDIA GPU."
    if _runs_cuda(computer.nvidia, (13, 0)):
        return TorchBuild(cuda=True), TorchBuild("cpu", note=note)
    if _runs_cuda(computer.nvidia, (12, 6)):
        return TorchBuild("cu126", cuda=True), TorchBuild("cpu", note=note)
    if min(computer.nvidia.capabilities) < _OLDEST_CARD[12]:
        return (TorchBuild("cpu", note=f"{note} The card is too old for it."),)
    return (TorchBuild("cpu", note=f"{note} Update NVIDIA's driver; the next start then changes over."),)


def plan_mlx(computer: Computer) -> Unsupported | None:
    if computer.system == "macos" and not computer.apple_silicon:
        return Unsupported("MLX does not run on Intel Macs. Use a GGUF model, which llama.cpp runs.")
    return _lacks_wheels("MLX", computer, oldest_glibc=(2, 35))


def _lacks_wheels(library: str, computer: Computer, oldest_glibc: tuple[int, int]) -> Unsupported | None:
    if computer.system == "macos":
        need = "macOS 14 or newer" if computer.system_version < (14,) else ""
    elif computer.machine not in ("x86_64", "aarch64"):
        need = "an x86-64 or 64-bit Arm processor"
    else:
        need = (
            f"a Linux with glibc {_dotted(oldest_glibc)} or newer"
            if computer.system_version < oldest_glibc
            else ""
        )
    return Unsupported(f"{library} needs {need}. Use a GGUF model, which llama.cpp runs.") if need else None


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
