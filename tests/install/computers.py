"""Readings of computers, in the form that each tool prints."""

from dataclasses import replace

from install.computer import Computer
from install.probe import parse_cpuinfo, parse_mac, parse_nvcc, parse_nvidia_smi

_M2 = "hw.optional.arm64: 1\nkern.osproductversion: 15.3.1\nmachdep.cpu.brand_string: Apple M2\n"
_INTEL = "kern.osproductversion: 14.7\nmachdep.cpu.brand_string: Intel(R) Core(TM) i7-9750H CPU @ 2.60GHz\n"
RYZEN_CPUINFO = """processor\t: 0
model name\t: AMD Ryzen 7 5800X 8-Core Processor
cpu MHz\t\t: 2200.000
flags\t\t: fpu sse2 avx f16c fma avx2
"""
_GRAVITON_CPUINFO = """processor\t: 0
BogoMIPS\t: 2100.00
Features\t: fp asimd asimddp sve i8mm bf16
CPU implementer\t: 0x41
CPU part\t: 0xd40
"""


def toolkit(release):
    answer = (
        f"nvcc: NVIDIA (R) Cuda compiler driver\nCuda compilation tools, release {release}, V{release}.88\n"
    )
    return parse_nvcc(f"/usr/local/cuda-{release}/bin/nvcc", answer)


M2_MAC = replace(parse_mac(_M2, "arm64", has_compiler=True), python=(3, 12))
STOCK_M2_MAC = replace(M2_MAC, has_compiler=False)
ROSETTA = parse_mac(_M2, "x86_64", has_compiler=True)
INTEL_MAC = parse_mac(_INTEL, "x86_64", has_compiler=True)

LINUX = Computer(
    "linux", "x86_64", "x86_64", (3, 12), (2, 39), parse_cpuinfo(RYZEN_CPUINFO), has_compiler=True
)
NO_COMPILER = replace(LINUX, has_compiler=False)
ARM_SERVER = replace(LINUX, machine="aarch64", python_machine="aarch64", cpu=parse_cpuinfo(_GRAVITON_CPUINFO))
RADEON = replace(LINUX, gpu_makers=("AMD",), has_vulkan=True)
NOUVEAU = replace(LINUX, gpu_makers=("NVIDIA",))
DRIVER_ONLY = replace(NOUVEAU, nvidia=parse_nvidia_smi("580.65.06, 8.9\n"), has_vulkan=True)
WITH_TOOLKIT = replace(DRIVER_ONLY, cuda_toolkit=toolkit("13.0"))
OLDER_DRIVER = replace(DRIVER_ONLY, nvidia=parse_nvidia_smi("550.120, 8.6\n"))
PASCAL = replace(DRIVER_ONLY, nvidia=parse_nvidia_smi("580.65.06, 8.6\n580.65.06, 6.1\n"))
BLACKWELL_ON_570 = replace(DRIVER_ONLY, nvidia=parse_nvidia_smi("570.86.16, 12.0\n"))
