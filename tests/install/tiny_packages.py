"""Stand-ins for the pinned packages: real wheels and a real source package, of a few lines each."""

import hashlib
import importlib.metadata
import io
import tarfile
import zipfile

PIP_VERSION = importlib.metadata.version("pip")
PINS = f"""pip=={PIP_VERSION}
llama-cpp-python==1.0
mlx==1.0
ninja==1.0
nvidia-cuda-runtime==1.0
page==1.0
torch==1.0
transformers==1.0
voice==1.0
"""
PYPROJECT = """
[project]
dependencies = ["page"]
[project.optional-dependencies]
transformers = ["torch", "transformers"]
mlx = ["mlx"]
[dependency-groups]
installer = ["pip"]
compile = ["ninja"]
cuda13-runtime = ["nvidia-cuda-runtime"]
checks = ["linters"]
"""
_TORCH = "class cuda:\n    is_available = staticmethod(lambda: False)\n"
_LLAMA = "llama_backend_init = llama_supports_gpu_offload = lambda: False\n"
_LINTERS = """
import os, sys
def main():
    name = os.path.basename(sys.argv[0])
    print("ran", name, *sys.argv[1:], os.environ["PLIMSOLL_TEST_BROWSER"])
    return name == os.environ.get("FAILING_CHECK")
"""
# With STALL set, it starts a compiler that never ends, and that ignores the signals named there.
_BUILD_BACKEND = """
import os, pathlib, shutil, subprocess, zipfile
WHEEL = "llama_cpp_python-1.0-py3-none-any.whl"

def prepare_metadata_for_build_wheel(metadata_directory, config_settings=None):
    zipfile.ZipFile(WHEEL).extractall(metadata_directory)
    return "llama_cpp_python-1.0.dist-info"

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    objects = pathlib.Path(config_settings["build-dir"])
    with open(os.environ["COMPILE_LOG"], "a") as log:
        print("resumed" if objects.exists() else "began", file=log)
    objects.mkdir(exist_ok=True)
    if "STALL" in os.environ:
        subprocess.run(["sh", "-c", "trap '' $STALL; echo '[41/100] c++'; exec sleep 300"])
    shutil.copy(WHEEL, wheel_directory)
    return WHEEL
"""


def write_wheel(folder, name, version, files, requires=(), scripts=()):
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    files = {
        **files,
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {other}" for other in requires), ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "\n".join(["[console_scripts]", *scripts, ""]),
    }
    files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for file, content in files.items():
            wheel.writestr(file, content)
    return path


def write_all(folder):
    """Returns the line that pins the source package of llama.cpp."""
    for version in ("1.0", "2.0"):
        code = f"VERSION = {version!r}\ndef main(): import sys; print(sys.prefix)\n"
        write_wheel(folder, "page", version, {"page.py": code}, scripts=["page = page:main"])
    # As on PyPI, the plain build for Linux would bring CUDA along.
    write_wheel(folder, "torch", "1.0", {"torch.py": _TORCH}, ["cuda-gigabytes; sys_platform == 'linux'"])
    write_wheel(folder, "torch", "1.0+cpu", {"torch.py": _TORCH})
    write_wheel(folder, "cuda_gigabytes", "1.0", {})
    write_wheel(folder, "transformers", "1.0", {"transformers.py": ""}, ["torch", "page"])
    write_wheel(folder, "mlx", "1.0", {"mlx/core.py": ""})
    for version in ("1.0", "2.0"):
        write_wheel(folder, "voice", version, {})
    write_wheel(folder, "ninja", "1.0", {})
    scripts = [f"{name} = linters:main" for name in ("ruff", "mypy", "lint-imports", "pytest")]
    write_wheel(folder, "linters", "1.0", {"linters.py": _LINTERS}, scripts=scripts)
    pip = importlib.metadata.files("pip")
    own_files = [file for file in pip if file.parts[0] == "pip" and file.suffix != ".pyc"]
    write_wheel(folder, "pip", PIP_VERSION, {str(file): file.read_binary() for file in own_files})
    return write_llama_source(folder, "1.0")


def write_prebuilt_for_cuda(folder):
    """Like the makers' wheel, it works only with CUDA's library in its own folder."""
    code = "import os\nllama_backend_init = llama_supports_gpu_offload = lambda: os.path.exists(LIBRARY)\n"
    code += "LIBRARY = __path__[0] + '/lib/libcudart.so.13'\n"
    write_wheel(folder, "llama_cpp_python", "1.0", {"llama_cpp/__init__.py": code, "llama_cpp/lib/ggml": ""})
    write_wheel(folder, "nvidia_cuda_runtime", "1.0", {"nvidia/cu13/lib/libcudart.so.13": ""})


def write_llama_source(folder, version):
    wheel = write_wheel(folder, "llama_cpp_python", version, {"llama_cpp.py": _LLAMA})
    files = {
        "pyproject.toml": b'[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": _BUILD_BACKEND.replace("1.0", version).encode(),
        wheel.name: wheel.read_bytes(),
    }
    wheel.unlink()
    path = folder / f"llama_cpp_python-{version}.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"llama_cpp_python-{version}/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return f"llama-cpp-python=={version} --hash=sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}\n"
