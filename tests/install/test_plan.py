from dataclasses import replace
from pathlib import Path

import pytest

from install.checkout import Checkout
from install.errors import SetupError
from install.invocation import Loaders, when_to_install_loaders
from install.llama_wheels import wheel_name
from install.loaders import list_parts
from install.plan import (
    Unsupported,
    cmake_include,
    compile_jobs,
    plan_llama,
    plan_mlx,
    plan_torch,
    require_native_python,
)
from tests.install import computers as a

GIB = 2**30


def llama_builds(computer):
    return [
        build.index.rpartition("/")[2] or f"compile {build.device}" for build in plan_llama(computer).builds
    ]


@pytest.mark.parametrize(
    ("computer", "expected"),
    [
        (a.M2_MAC, ["compile Metal", "metal", "compile CPU", "cpu"]),
        (a.STOCK_M2_MAC, ["metal", "cpu"]),
        (a.INTEL_MAC, ["compile CPU"]),
        (replace(a.INTEL_MAC, has_compiler=False), []),
        (a.LINUX, ["compile CPU", "cpu"]),
        (replace(a.LINUX, cuda_toolkit=a.toolkit("13.0"), has_vulkan=True), ["compile CPU", "cpu"]),
        (a.NO_COMPILER, ["cpu"]),
        (a.ARM_SERVER, ["compile CPU", "cpu"]),
        (a.WITH_TOOLKIT, ["compile CUDA", "cu130", "vulkan", "compile CPU", "cpu"]),
        (replace(a.WITH_TOOLKIT, has_compiler=False), ["cu130", "vulkan", "cpu"]),
        (replace(a.WITH_TOOLKIT, machine="aarch64"), ["compile CUDA", "compile CPU", "cpu"]),
        (replace(a.WITH_TOOLKIT, ignore_gpu=True), ["compile CPU", "cpu"]),
        (a.DRIVER_ONLY, ["cu130", "vulkan", "compile CPU", "cpu"]),
        (replace(a.OLDER_DRIVER, cuda_toolkit=a.toolkit("13.0")), ["cu124", "vulkan", "compile CPU", "cpu"]),
        (a.PASCAL, ["cu124", "vulkan", "compile CPU", "cpu"]),
        (replace(a.BLACKWELL_ON_570, cuda_toolkit=a.toolkit("12.4")), ["vulkan", "compile CPU", "cpu"]),
        (
            replace(a.BLACKWELL_ON_570, cuda_toolkit=a.toolkit("12.8")),
            ["compile CUDA", "vulkan", "compile CPU", "cpu"],
        ),
        (a.RADEON, ["vulkan", "compile CPU", "cpu"]),
        (replace(a.RADEON, has_vulkan_sdk=True), ["compile Vulkan", "vulkan", "compile CPU", "cpu"]),
        (replace(a.RADEON, has_vulkan=False), ["compile CPU", "cpu"]),
    ],
)
def test_builds_of_llama_cpp_best_first(computer, expected):
    assert llama_builds(computer) == expected


@pytest.mark.parametrize(
    ("computer", "gpu", "cure"),
    [
        (a.STOCK_M2_MAC, "Apple GPU", "xcode-select --install"),
        (a.DRIVER_ONLY, "NVIDIA GPU", "CUDA toolkit"),
        (a.NOUVEAU, "NVIDIA GPU", "NVIDIA's driver"),
        (a.RADEON, "AMD GPU", "glslc spirv-headers"),
    ],
)
def test_a_cpu_build_beside_a_gpu_is_announced_with_the_cure(computer, gpu, cure):
    notes = [build.note for build in plan_llama(computer).builds if build.device == "CPU"]
    assert notes and all("CPU only" in note and gpu in note and cure in note for note in notes)


@pytest.mark.parametrize("computer", [a.LINUX, a.INTEL_MAC, a.M2_MAC, a.WITH_TOOLKIT])
def test_the_best_build_is_not_announced(computer):
    assert plan_llama(computer).builds[0].note == ""


@pytest.mark.parametrize(
    ("computer", "expected"),
    [
        (a.M2_MAC, [("", False)]),
        (a.LINUX, [("cpu", False)]),
        (a.ARM_SERVER, [("cpu", False)]),
        (a.RADEON, [("cpu", False)]),
        (a.NOUVEAU, [("cpu", False)]),
        (replace(a.DRIVER_ONLY, ignore_gpu=True), [("cpu", False)]),
        (a.DRIVER_ONLY, [("", True), ("cpu", False)]),
        (a.OLDER_DRIVER, [("cu126", True), ("cpu", False)]),
        (a.PASCAL, [("cu126", True), ("cpu", False)]),
        (a.BLACKWELL_ON_570, [("cpu", False)]),
    ],
)
def test_builds_of_torch_best_first(computer, expected):
    assert [(build.variant, build.cuda) for build in plan_torch(computer)] == expected


@pytest.mark.parametrize(
    ("plan", "computer", "reason"),
    [
        (plan_torch, a.INTEL_MAC, "Intel Macs"),
        (plan_torch, replace(a.M2_MAC, system_version=(13,)), "macOS 14"),
        (plan_torch, replace(a.LINUX, system_version=()), "glibc 2.28"),
        (plan_torch, replace(a.LINUX, machine="riscv64"), "processor"),
        (plan_torch, replace(a.LINUX, python=(3, 15)), "Python 3.15"),
        (plan_mlx, a.INTEL_MAC, "Intel Macs"),
        (plan_mlx, replace(a.LINUX, system_version=(2, 31)), "glibc 2.35"),
    ],
)
def test_an_unsupported_part_says_why(plan, computer, reason):
    assert isinstance(plan(computer), Unsupported)
    assert reason in plan(computer).reason


@pytest.mark.parametrize("computer", [a.M2_MAC, a.LINUX, a.ARM_SERVER])
def test_mlx_is_installed_where_it_has_wheels(computer):
    assert plan_mlx(computer) is None


def test_only_an_intel_python_on_apple_silicon_is_refused():
    require_native_python(a.M2_MAC)
    require_native_python(a.INTEL_MAC)
    with pytest.raises(SetupError, match="Rosetta"):
        require_native_python(a.ROSETTA)


@pytest.mark.parametrize(
    ("before", "after", "redone"),
    [
        (a.NO_COMPILER, a.LINUX, {"llama.cpp"}),
        (a.DRIVER_ONLY, a.WITH_TOOLKIT, {"llama.cpp"}),
        (a.NOUVEAU, a.DRIVER_ONLY, {"llama.cpp", "transformers"}),
        (a.LINUX, replace(a.LINUX, cpu="another"), {"llama.cpp"}),
        (a.LINUX, replace(a.LINUX, cmake_args="-DGGML_HIP=ON"), {"llama.cpp"}),
        (a.LINUX, replace(a.LINUX, has_vulkan=True), set()),
        (a.DRIVER_ONLY, replace(a.DRIVER_ONLY, nvidia=replace(a.DRIVER_ONLY.nvidia, driver=590)), set()),
    ],
)
def test_a_part_is_redone_when_something_relevant_changes(before, after, redone):
    checkout = Checkout(Path(__file__).parents[2])
    pairs = zip(list_parts(checkout, before), list_parts(checkout, after), strict=True)
    assert {old.name for old, new in pairs if old.key != new.key} == redone


def test_a_cached_wheel_is_keyed_on_version_flags_and_cpu_but_not_on_python():
    def name(computer, version="1.0", trim="trim"):
        return wheel_name(version, trim, plan_llama(computer).builds[0], computer)

    others = [replace(a.LINUX, cpu="another"), replace(a.LINUX, cmake_args="-DX=1"), a.WITH_TOOLKIT]
    names = [name(a.LINUX), name(a.LINUX, version="1.1"), name(a.LINUX, trim="other"), *map(name, others)]
    assert len(set(names)) == len(names)
    assert name(replace(a.LINUX, python=(3, 13))) == name(a.LINUX)


@pytest.mark.parametrize(
    ("computer", "overruled"),
    [(a.INTEL_MAC, True), (replace(a.M2_MAC, ignore_gpu=True), True), (a.M2_MAC, False), (a.LINUX, False)],
)
def test_a_cpu_build_on_a_mac_overrules_the_package_s_metal(computer, overruled):
    text = cmake_include("trim\n", plan_llama(computer).builds[0])
    assert text == ("trim\nset(GGML_METAL OFF)\n" if overruled else "trim\n")


@pytest.mark.parametrize(
    ("device", "cores", "memory", "jobs"),
    [("CPU", 8, 32 * GIB, 8), ("CPU", 32, 4 * GIB, 4), ("CUDA", 32, 16 * GIB, 5), ("CPU", 4, GIB // 2, 1)],
)
def test_compile_jobs_fit_in_memory(device, cores, memory, jobs):
    assert compile_jobs(device, cores, memory) == jobs


@pytest.mark.parametrize(
    ("arguments", "interactive", "expected"),
    [
        ("", True, Loaders.BEHIND_THE_PAGE),
        ("--listen-port 7861", True, Loaders.BEHIND_THE_PAGE),
        ("--user-data-dir data", True, Loaders.BEHIND_THE_PAGE),
        ("", False, Loaders.FIRST),
        ("--model=tiny.gguf", True, Loaders.FIRST),
        ("doctor", True, Loaders.FIRST),
        ("--user_data_dir data doctor", True, Loaders.FIRST),
        ("--user-data-dir=data doctor", True, Loaders.FIRST),
        ("convert --help", False, Loaders.NOT_NEEDED),
        ("--version", True, Loaders.NOT_NEEDED),
    ],
)
def test_when_the_loaders_are_installed(arguments, interactive, expected):
    assert when_to_install_loaders(arguments.split(), interactive=interactive) is expected
