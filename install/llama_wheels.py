"""Compiles or fetches a wheel of llama-cpp-python, and keeps it in the cache for every checkout."""

import shutil
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

from install.checkout import cache_folder, digest
from install.computer import Computer
from install.errors import SetupError
from install.locks import FileLock
from install.parts import Workshop
from install.plan import LlamaBuild, cmake_include, compile_jobs
from install.probe import read_cores_and_memory

PACKAGE = "llama-cpp-python"


def wheel_name(version: str, trim: str, build: LlamaBuild, computer: Computer) -> str:
    """Differs whenever the wheel would. The Python version is no part of it: the wheel suits them all."""
    inputs: list[object] = [computer.system, computer.machine, computer.system_version, build.index]
    if not build.index:
        inputs += [cmake_include(trim, build), build.defines, computer.cmake_args, computer.cpu]
        if build.device == "CUDA" and computer.nvidia:
            inputs += [computer.nvidia.capabilities, computer.cuda_toolkit]
    return f"{version}-{build.device.lower()}-{digest(*inputs)}"


def get_wheel(shop: Workshop, build: LlamaBuild) -> Path:
    version = shop.checkout.pinned_version(PACKAGE)
    name = wheel_name(version, shop.checkout.llama_trim.read_text(), build, shop.computer)
    folder = cache_folder() / "llama-cpp-wheels" / name
    with closing(FileLock(folder / "lock")) as lock:
        while not lock.acquire(wait=False):
            shop.task.report("Waiting for another Plimsoll, which is building llama.cpp")
            shop.others_may_start.set()
            shop.task.supervisor.stopped.wait(0.5)
            shop.task.supervisor.raise_if_stopped()
        if cached := next(filter(zipfile.is_zipfile, folder.glob("*.whl")), None):
            return cached
        work = folder / "work"
        shutil.rmtree(work / "wheel", ignore_errors=True)
        try:
            if build.index:
                _fetch(shop, build, version, work)
            else:
                _compile(shop, build, work)
        except SetupError:
            # CMake would remember the failed set-up. After a mere interruption the work stays, and resumes.
            shutil.rmtree(work, ignore_errors=True)
            raise
        wheel = next((work / "wheel").glob("*.whl"))
        wheel = wheel.rename(folder / wheel.name)
        shutil.rmtree(work)
        return wheel


def _fetch(shop: Workshop, build: LlamaBuild, version: str, work: Path) -> None:
    shop.packages.pip(
        shop.task,
        f"Fetching llama.cpp for {build.device}",
        *("download", "--no-deps", "--only-binary=:all:", "--index-url", build.index),
        *("--dest", work / "wheel", f"{PACKAGE}=={version}"),
    )


def _compile(shop: Workshop, build: LlamaBuild, work: Path) -> None:
    shop.packages.install_list(shop.task, "Installing the tools that build llama.cpp", "compile")
    shop.others_may_start.set()
    source = _unpacked_source(shop, work)
    trim = source / "plimsoll-trim.cmake"
    if not trim.exists():
        trim.write_text(cmake_include(shop.checkout.llama_trim.read_text(), build))
    defines = (f"CMAKE_PROJECT_llama.cpp_INCLUDE={trim}", *build.defines)
    jobs = compile_jobs(build.device, *read_cores_and_memory())
    shop.packages.pip(
        shop.task,
        f"Compiling llama.cpp for {'this computer' if build.device == 'CPU' else build.device}",
        *("wheel", "--verbose", "--no-deps", "--no-build-isolation", "--wheel-dir", work / "wheel"),
        f"--config-settings=build-dir={work / 'objects'}",
        *(f"--config-settings=cmake.args=-D{define}" for define in defines),
        source,
        environment={
            "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs),
            "CMAKE_GENERATOR": "Ninja",
            "NINJA_STATUS": "[%f/%t] ",
        },
    )


def _unpacked_source(shop: Workshop, work: Path) -> Path:
    source = work / "source"
    if source.is_dir():
        return source
    download = work / "download"
    shutil.rmtree(download, ignore_errors=True)
    shop.packages.pip(
        shop.task,
        "Fetching the source of llama.cpp",
        *("download", "--no-deps", "--no-build-isolation", f"--no-binary={PACKAGE}", "--dest", download),
        *("--require-hashes", "--requirement", shop.checkout.llama_source_pin),
    )
    with tarfile.open(next(download.glob("*.tar.gz"))) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(download / "unpacked")
    return next((download / "unpacked").iterdir()).rename(source)
