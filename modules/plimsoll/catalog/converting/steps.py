"""Drives llama.cpp's converters and its quantiser. Each step runs as a subtask."""

import contextlib
import ctypes
import io
import logging.handlers
import re
import runpy
import sys
from pathlib import Path
from typing import Any

from plimsoll.catalog.quants import FILE_TYPES
from plimsoll.core.errors import PlimsollError
from plimsoll.core.importing import collecting_seldom
from plimsoll.core.installation import Installation
from plimsoll.core.work import Work

_LOG_LEVEL_ERROR = 4  # of ggml_log_level


def convert_folder(converters: Path, source: Path, name: str, output: Path, quant: str, work: Work) -> None:
    options = ["--outfile", str(output), "--outtype", quant.lower(), f"--model-name={name}"]
    if (source / "modules.json").is_file():
        options.append("--sentence-transformers-dense-modules")
    _convert_folder(converters, [str(source), *options], name, work)


def convert_projector(converters: Path, source: Path, name: str, output: Path, work: Work) -> None:
    options = ["--mmproj", "--outfile", str(output), "--outtype", "f16", f"--model-name={name}"]
    _convert_folder(converters, [str(source), *options], f"the vision projector of {name}", work)


def _convert_folder(converters: Path, arguments: list[str], name: str, work: Work) -> None:
    try:
        with collecting_seldom():
            _forbid_model_code()
        with contextlib.redirect_stderr(_ProgressBarReader(f"Converting {name}", work)):
            _run_script(converters / "convert_hf_to_gguf.py", arguments, name)
    except ModuleNotFoundError as error:
        raise _not_installed(f"Converting {name}", error.name, "llama.cpp", "transformers") from None


def convert_adapter(converters: Path, source: Path, base: Path, name: str, output: Path) -> None:
    """`base` is a folder with the model's config.json."""
    options = [str(source), "--base", str(base), "--outfile", str(output), "--outtype", "f32"]
    try:
        _run_script(converters / "convert_lora_to_gguf.py", options, f"the adapter {name}")
    except ModuleNotFoundError as error:
        raise _not_installed(f"Converting {name}", error.name, "llama.cpp", "transformers") from None


def convert_ggml(converters: Path, source: Path, name: str, output: Path, work: Work) -> None:
    script = converters / "convert_llama_ggml_to_gguf.py"
    options = [
        "--input",
        str(source),
        "--output",
        str(output),
        "--gqa",
        str(_query_group_size(script, source)),
    ]
    _keep_ggml_shapes()
    _run_script(script, options, name)


def quantise(source: Path, name: str, output: Path, quant: str, work: Work) -> None:
    try:
        import llama_cpp
    except ModuleNotFoundError:
        raise _not_installed(f"Making {quant}", "llama.cpp", "llama.cpp") from None

    errors: list[str] = []

    def on_log(level: int, text: bytes, _: object) -> None:
        line = text.decode(errors="replace").strip()
        if level == _LOG_LEVEL_ERROR:
            errors.append(line.rpartition("quantize: ")[2])
        elif step := re.match(r"\[ *(\d+)/ *(\d+)\]", line):
            work.report(f"Quantising {name} to {quant}", int(step[1]) / int(step[2]))

    callback = llama_cpp.llama_log_callback(on_log)
    llama_cpp.llama_log_set(callback, None)
    parameters = llama_cpp.llama_model_quantize_default_params()
    parameters.ftype = FILE_TYPES[quant]
    parameters.allow_requantize = True
    if llama_cpp.llama_model_quantize(bytes(source), bytes(output), ctypes.byref(parameters)):
        reason = errors[0] if errors else "it gave no reason"
        raise PlimsollError(f"llama.cpp could not quantise {name}: {reason}. Look for a ready GGUF of it.")


class _ProgressBarReader(io.StringIO):
    def __init__(self, label: str, work: Work) -> None:
        super().__init__()
        self._label = label
        self._work = work

    def write(self, text: str) -> int:
        if percent := re.search(r"Writing: +(\d+)%", text):
            self._work.report(self._label, int(percent[1]) / 100)
        return len(text)


def _forbid_model_code() -> None:
    """For some architectures the converter lets transformers run Python that came with the model."""
    import transformers

    load = transformers.AutoTokenizer.from_pretrained

    def without_trust(*arguments: Any, **options: Any) -> Any:
        return load(*arguments, **options | {"trust_remote_code": False})

    transformers.AutoTokenizer.from_pretrained = without_trust


def _run_script(script: Path, arguments: list[str], name: str) -> None:
    logged = logging.handlers.BufferingHandler(capacity=1000)
    logging.basicConfig(level=logging.ERROR, handlers=[logged], force=True)
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.parent))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except ModuleNotFoundError:
        raise
    except (Exception, SystemExit) as error:
        has_logged_why = isinstance(error, SystemExit) and logged.buffer
        reason = logged.buffer[-1].getMessage() if has_logged_why else f"{type(error).__name__}: {error}"
        raise _failure(name, reason) from None


def _query_group_size(script: Path, source: Path) -> int:
    """GGML does not record it, and the converter's default makes nonsense of Llama 2 70B."""
    import numpy

    data = numpy.memmap(source, mode="r")
    model = runpy.run_path(str(script))["GGMLModel"]()
    try:
        if model.load(data, 0) > len(data):
            raise ValueError("the file is cut off")
        rows, columns = model.tensors[model.tensor_map[b"layers.0.attention.wk.weight"]].dims
    except Exception as error:
        raise _failure(source.name, f"{error} (it reads whole GGML files of the Llama family)") from None
    return int(rows // columns)


def _keep_ggml_shapes() -> None:
    """Mends a clash between the GGML converter and its own gguf-py, which yields files that do not load.

    The converter passes raw bytes with a shape in weights; the writer reads the shape of uint8 data as bytes.
    """
    import gguf  # the converter's own, on the path since the script was first read

    add_tensor = gguf.GGUFWriter.add_tensor

    def add_signed(writer: Any, name: str, tensor: Any, **options: Any) -> None:
        add_tensor(writer, name, tensor.view("int8"), **options)

    gguf.GGUFWriter.add_tensor = add_signed


def _failure(name: str, reason: str) -> PlimsollError:
    reason = reason.strip().partition("\n")[0].rstrip(".")
    return PlimsollError(
        f"llama.cpp's converter could not convert {name}: {reason}. Look for a ready GGUF of this model."
    )


def _not_installed(purpose: str, library: str | None, *loaders: str) -> PlimsollError:
    cure = Installation.locate().installing(*loaders)
    return PlimsollError(f"{purpose} needs {library}, which is not installed. Run `{cure}` to install it.")
