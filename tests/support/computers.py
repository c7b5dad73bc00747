"""Hardware readings of computers that the tests do not run on."""

from plimsoll.core.hardware import Gpu, Hardware
from plimsoll.core.units import GIB

M2_PRO = Hardware(
    "Darwin",
    "arm64",
    "Apple M2 Pro",
    6,
    16 * GIB,
    9 * GIB,
    gpus=(Gpu("metal", "Apple M2 Pro", 16 * GIB, 9 * GIB),),
)
RTX_3060 = Hardware(
    *("Linux", "x86_64", "AMD Ryzen 5 5600X", 6, 32 * GIB, 28 * GIB),
    cpu_features=frozenset({"avx2"}),
    gpus=(Gpu("cuda", "NVIDIA GeForce RTX 3060", 12 * GIB, 11 * GIB),),
)
PLAIN_LAPTOP = Hardware(
    "Linux", "x86_64", "Intel Core i5-8250U", 4, 8 * GIB, 5 * GIB, cpu_features=frozenset({"avx2"})
)
